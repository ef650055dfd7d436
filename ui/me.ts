import { createContext, useContext } from "react";
import type { Caller, Right } from "../src/client/access/roles.js";

export interface Me extends Caller {
  readonly rights: readonly Right[];
  readonly signedInUntil?: string;
}

export const MeContext = createContext<Me>({ name: "", roles: [], rights: [] });

export function useRight(right: Right): boolean {
  return useContext(MeContext).rights.includes(right);
}
