import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { adoptToken } from "./api.js";
import { App } from "./app.js";
import { queries } from "./data.js";
import { applyTheme } from "./parts/theme.js";

adoptToken();
addEventListener("hashchange", () => adoptToken() && location.reload());
applyTheme();
const root = document.getElementById("root");
if (root)
  createRoot(root).render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
  );
