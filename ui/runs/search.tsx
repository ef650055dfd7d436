import type { ReactNode } from "react";
import { go } from "../address.js";
import { api, asRefusal, url } from "../api.js";
import { useAction } from "../data.js";
import { Fault } from "../parts/states.js";
import { narrow } from "./controls.js";
import { useFilter } from "./filter.js";

async function isRun(id: string): Promise<boolean> {
  try {
    await api(url`v1/runs/${id}/forks`);
    return true;
  } catch (thrown) {
    if (/^(unknown_run|not_found)$/.test(asRefusal(thrown).code)) return false;
    throw thrown;
  }
}

/** Takes `name=value` for a label, `user:` or `session:` and a name, or a run's id. Any other text is a user. */
export function SearchBox(): ReactNode {
  const { label = [] } = useFilter();
  const looking = useAction();
  const search = (form: FormData): void =>
    looking.run(async () => {
      const text = String(form.get("text")).trim();
      const [, key, value] = /^(user|session|cause):\s*(.+)$/.exec(text) ?? [];
      const [, name, wanted] = /^([^=]+?)\s*=\s*(.*)$/.exec(text) ?? [];
      if (key) narrow({ [key]: value });
      else if (name) narrow({ label: [...label.filter((old) => !old.startsWith(`${name}=`)), `${name}=${wanted}`] });
      else if (text && (await isRun(text))) go(url`#/runs/${text}`);
      else if (text) narrow({ user: text });
    });
  return (
    <form className="search" action={search}>
      <input
        type="search"
        name="text"
        aria-label="Search by label, user or id"
        placeholder="label=value, a user, or a run's id"
        autoComplete="off"
      />
      <Fault error={looking.error} />
    </form>
  );
}
