import { type ReactNode, useEffect, useState } from "react";
import type { Inbox } from "../src/client/inbox/inbox.js";
import { usePlace } from "./address.js";
import { hasToken, signedOut } from "./api.js";
import { useAction, useLoad } from "./data.js";
import { LinkPage } from "./inbox/link.js";
import { type Me, MeContext } from "./me.js";
import { Boundary } from "./parts/boundary.js";
import { Brand, Icon } from "./parts/icon.js";
import { Page } from "./parts/page.js";
import { Empty, Fault, Loaded, Notice } from "./parts/states.js";
import { ThemeButton } from "./parts/theme.js";
import { SECTIONS } from "./sections.js";
import { SignInPage } from "./sign-in/page.js";
import { endSession } from "./sign-in/session.js";

interface Props {
  /** Why the sign-in link that opened the page was not taken. */
  linkFault: { message: string } | undefined;
}

export function App({ linkFault }: Props): ReactNode {
  const [section, token] = usePlace().parts;
  return section === "link" && token ? <LinkPage key={token} token={token} /> : <SignedIn linkFault={linkFault} />;
}

function SignedIn({ linkFault }: Props): ReactNode {
  const me = useLoad<Me>("v1/me");
  const [lapsed, setLapsed] = useState(false);
  useEffect(() => {
    const lapse = (): void => setLapsed(true);
    signedOut.addEventListener("change", lapse);
    return () => signedOut.removeEventListener("change", lapse);
  }, []);
  if (lapsed) return <SignInPage fault={linkFault} />;
  if (me.data) return <Shell me={me.data} linkFault={linkFault} />;
  return (
    <main className="alone">
      <Loaded load={me}>{() => null}</Loaded>
    </main>
  );
}

function Shell({ me, linkFault }: Props & { me: Me }): ReactNode {
  const [section = "inbox", name] = usePlace().parts;
  const sections = SECTIONS.filter(({ needs }) => !needs || me.rights.includes(needs));
  const waiting = useLoad<Inbox>("v1/inbox?limit=0", { every: 3000 }).data?.yours ?? 0;
  // All the tabs of a browser are one person, and any of them may change who that is.
  const [known, setKnown] = useState(me.name);
  const [faultSeen, setFaultSeen] = useState(false);
  const news =
    known === me.name
      ? linkFault && !faultSeen && `${linkFault.message} You are still signed in as ${me.name}.`
      : `This browser is now signed in as ${me.name}, and no longer as ${known}.`;
  const leaving = useAction();
  const signOut = (): void => leaving.run(endSession);
  return (
    <MeContext value={me}>
      <div className="shell">
        <button type="button" className="skip" onClick={() => document.querySelector("h1")?.focus()}>
          Skip to the page
        </button>
        <aside className="side">
          <Brand />
          <nav aria-label="Sections" className={sections.length === 1 ? "single" : undefined}>
            {sections.map(({ path, title, icon }) => (
              <a key={path} href={`#/${path}`} aria-current={path === section ? "page" : undefined}>
                <Icon name={icon} />
                {title}
                {path === "inbox" && waiting > 0 && <span className="count">{waiting > 99 ? "99+" : waiting}</span>}
              </a>
            ))}
          </nav>
          <div className="me">
            <span className="avatar">{[...me.name][0]}</span>
            <span className="who" title={`${me.name}\n${me.roles.join(", ")}`}>
              <strong>{me.name}</strong>
              <small>{me.roles.join(", ")}</small>
            </span>
            <ThemeButton />
            {(hasToken() || me.signedInUntil) && (
              <button type="button" className="quiet" aria-label="Sign out" title="Sign out" onClick={signOut}>
                <Icon name="leave" />
              </button>
            )}
          </div>
        </aside>
        <main key={`${me.name}/${section}/${name}`}>
          <Fault error={leaving.error && { message: `You are still signed in. ${leaving.error.message}` }} />
          {news && (
            <div className="news">
              <Notice tone="waiting">
                <p>{news}</p>
                <button type="button" onClick={() => [setKnown(me.name), setFaultSeen(true)]}>
                  Go on as {me.name}
                </button>
              </Notice>
            </div>
          )}
          {known === me.name && <Boundary>{pageAt(section, name)}</Boundary>}
        </main>
      </div>
    </MeContext>
  );
}

function pageAt(section: string, name: string | undefined): ReactNode {
  const { Index, Item } = SECTIONS.find(({ path }) => path === section) ?? {};
  if (name !== undefined && Item) return <Item name={name} />;
  if (name === undefined && Index) return <Index />;
  return (
    <Page title="Not found">
      <Empty icon="alert" title="There is no such page">
        <a href="#/inbox">Go to the inbox</a>
      </Empty>
    </Page>
  );
}
