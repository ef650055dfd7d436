import { type ReactNode, useEffect, useState } from "react";
import { hasToken } from "../api.js";
import { useAction, useLoad } from "../data.js";
import { Brand } from "../parts/icon.js";
import { Fault, Loaded } from "../parts/states.js";
import { beginSession, type Provider, signInFault } from "./session.js";
import { signInWith } from "./token.js";

export function SignInPage({ fault }: { fault: { message: string } | undefined }): ReactNode {
  const provider = useLoad<Provider>("auth/provider");
  useEffect(() => {
    document.title = "Sign in · Holdfast";
  }, []);
  // A server with no provider has no such path.
  const known = provider.data || provider.error;
  return (
    <main className="alone">
      {known ? (
        <div className="card stack sign-in">
          <Brand />
          <Fault error={fault} />
          {provider.data ? <WithProvider provider={provider.data} /> : <WithToken />}
        </div>
      ) : (
        <Loaded load={provider}>{() => null}</Loaded>
      )}
    </main>
  );
}

function WithProvider({ provider }: { provider: Provider }): ReactNode {
  const [token, chooseToken] = useState(false);
  return (
    <>
      {token ? (
        <WithToken />
      ) : (
        <>
          <div>
            <h1>Sign in</h1>
            <p className="lead">Use your account at {provider.name}.</p>
          </div>
          <Fault error={signInFault} />
          <button type="button" className="primary" onClick={() => beginSession(provider)}>
            Continue with single sign-on
          </button>
          {signInFault && (
            <button type="button" onClick={() => beginSession(provider, true)}>
              Use another account
            </button>
          )}
        </>
      )}
      <button type="button" className="quiet" onClick={() => chooseToken(!token)}>
        {token ? "Use single sign-on" : "Use a token"}
      </button>
    </>
  );
}

function WithToken(): ReactNode {
  const [lapsed] = useState(hasToken);
  const signing = useAction();
  const signIn = (form: FormData): void =>
    signing.run(() => signInWith(String(form.get("token"))).then(() => location.reload()));
  return (
    <form className="stack" action={signIn}>
      <div>
        <h1>Sign in</h1>
        <p className="lead">
          {lapsed && "The server no longer knows your token. "}
          Paste the token or the sign-in link that you were given. If this server is yours, <code>holdfast serve</code>{" "}
          has printed one.
        </p>
      </div>
      <div className="field">
        <label htmlFor="token">Token</label>
        <input id="token" name="token" type="password" autoComplete="current-password" required />
      </div>
      <Fault error={signing.error} />
      <button type="submit" className="primary" disabled={signing.busy}>
        Sign in
      </button>
    </form>
  );
}
