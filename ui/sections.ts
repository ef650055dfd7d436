import { type ComponentType, lazy } from "react";
import type { Right } from "../src/client/access/roles.js";
import { InboxPage } from "./inbox/page.js";
import type { IconName } from "./parts/icon.js";

export interface Section {
  /** The first part of its address. */
  readonly path: string;
  readonly title: string;
  readonly icon: IconName;
  /** Whoever lacks this right has no link to it. */
  readonly needs?: Right;
  /** The page at `#/path`. */
  readonly Index: ComponentType;
  /** The page at `#/path/name`. It begins afresh for each name. */
  readonly Item?: ComponentType<{ name: string }>;
}

/** A page whose code is loaded when it is first opened. */
function later<Key extends string, Props extends object>(
  load: () => Promise<NoInfer<Record<Key, ComponentType<Props>>>>,
  key: Key,
): ComponentType<Props> {
  return lazy<ComponentType<Props>>(async () => ({ default: (await load())[key] }));
}

/** In the order of the sidebar. */
export const SECTIONS: readonly Section[] = [
  { path: "inbox", title: "Inbox", icon: "inbox", Index: InboxPage },
  {
    path: "overview",
    title: "Overview",
    icon: "chart",
    needs: "browse",
    Index: later(() => import("./overview/page.js"), "OverviewPage"),
  },
  {
    path: "runs",
    title: "Runs",
    icon: "runs",
    needs: "browse",
    Index: later(() => import("./runs/page.js"), "RunsPage"),
    Item: later(() => import("./run/page.js"), "RunPage"),
  },
  {
    path: "workflows",
    title: "Workflows",
    icon: "workflows",
    needs: "browse",
    Index: later(() => import("./workflows/list.js"), "WorkflowsPage"),
    Item: later(() => import("./workflows/workflow.js"), "WorkflowPage"),
  },
  {
    path: "evals",
    title: "Evals",
    icon: "evals",
    needs: "read",
    Index: later(() => import("./evals/list.js"), "EvalsPage"),
    Item: later(() => import("./evals/page.js"), "EvalPage"),
  },
  {
    path: "chat",
    title: "Chat",
    icon: "chat",
    needs: "chat",
    Index: later(() => import("./chat/page.js"), "ChatPage"),
    Item: later(() => import("./chat/page.js"), "ChatPage"),
  },
];
