import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app.js";
import { queries, refresh } from "./data.js";
import { applyTheme } from "./parts/theme.js";
import { followLink, isSignInLink } from "./sign-in/token.js";

applyTheme();
addEventListener("hashchange", () => isSignInLink() && location.reload());
// Another tab has signed in or out.
addEventListener("storage", () => refresh("v1/me"));
const root = document.getElementById("root");
void Promise.resolve(isSignInLink() ? followLink() : undefined).then((linkFault) => {
  if (root)
    createRoot(root).render(
      <QueryClientProvider client={queries}>
        <App linkFault={linkFault} />
      </QueryClientProvider>,
    );
});
