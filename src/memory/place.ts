import { hashOf } from "../plumbing/hash.js";
import { usersReadBy } from "./trigger-user.js";

/** Whose a memory is. */
export interface MemoryScope {
  readonly agent: string;
  /** With none, it belongs to the runs that have no user. */
  readonly user?: string | undefined;
  /** Only this session recalls it. */
  readonly session?: string | undefined;
  /** Every user of the agent recalls it. An agent cannot write here. */
  readonly shared?: boolean | undefined;
}

const LONGEST_SEGMENT = 120;

/** Any name as one part of a path. Two names never share one, even where letter case is ignored. */
export function segment(name: string): string {
  const plain = name.replace(/[^a-z0-9_-]/g, (unit) => `+${unit.charCodeAt(0).toString(16)}+`);
  if (plain === "") return "+";
  return plain.length <= LONGEST_SEGMENT ? plain : `${plain.slice(0, 80)}=${hashOf(plain, 32)}`;
}

export function userPlace(user: string | undefined): string {
  return user === undefined ? "anonymous" : `users/${segment(user)}`;
}

/** A scope as a path. A session's lies within its user's. */
export function scopePlace({ agent, user, session, shared }: MemoryScope): string {
  if (shared) return `${segment(agent)}/shared`;
  return `${segment(agent)}/${session === undefined ? userPlace(user) : sessionPlace(user, session)}`;
}

export function sessionPlace(user: string | undefined, session: string): string {
  return `${userPlace(user)}/sessions/${segment(session)}`;
}

/** The places that a scope recalls from. */
export function visibleFrom(scope: MemoryScope): string[] {
  const scopes = [
    scope,
    ...usersReadBy(scope.user).map((user) => ({ ...scope, user, session: undefined })),
    { ...scope, shared: true },
  ];
  return [...new Set(scopes.map(scopePlace))];
}

/** A place as one word, which a text index can hold. */
export function tokenOf(place: string): string {
  return `${hashOf(place, 32)}0`;
}
