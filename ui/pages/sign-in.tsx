import { type ReactNode, useState } from "react";
import { api, hasToken, setToken } from "../api.js";
import { useAction } from "../hooks.js";
import { Brand } from "../parts/icon.js";
import { Fault } from "../parts/states.js";

export function SignInPage(): ReactNode {
  const [lapsed] = useState(hasToken);
  const signing = useAction();
  const signIn = (form: FormData): void =>
    signing.run(async () => {
      setToken(String(form.get("token")).trim());
      await api("v1/me").catch((error) => {
        setToken(undefined);
        throw error;
      });
      location.reload();
    });
  const wrong = signing.error?.code === "unauthenticated" && { message: "The server does not know this token." };
  return (
    <main className="alone">
      <form className="card stack sign-in" action={signIn}>
        <Brand />
        <div>
          <h1>Sign in</h1>
          <p className="lead">
            {lapsed && "The server no longer knows your token. "}
            Paste your token, or open the link that <code>holdfast serve</code> printed.
          </p>
        </div>
        <div className="field">
          <label htmlFor="token">Token</label>
          <input id="token" name="token" type="password" autoComplete="current-password" required />
        </div>
        <Fault error={wrong || signing.error} />
        <button type="submit" className="primary" disabled={signing.busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
