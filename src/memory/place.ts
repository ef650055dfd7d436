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

/** Documents that belong to no agent. Every user of every agent that names the collection recalls them. */
export interface CollectionScope {
  readonly collection: string;
}

/** Where a memory is kept. */
export type Scope = MemoryScope | CollectionScope;

/** What one search covers: an agent's memories, some collections, or both. */
export interface SearchScope extends Omit<MemoryScope, "agent"> {
  readonly agent?: string | undefined;
  readonly collections?: readonly string[] | undefined;
}

/** `segment` leaves this in no agent's name. */
const COLLECTION = "@";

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
export function scopePlace(scope: Scope): string {
  if ("collection" in scope) return `${COLLECTION}${segment(scope.collection)}/shared`;
  const { agent, user, session, shared } = scope;
  if (shared) return `${segment(agent)}/shared`;
  return `${segment(agent)}/${session === undefined ? userPlace(user) : sessionPlace(user, session)}`;
}

/** The collection that a place lies in, if it lies in one. */
export function collectionAt(place: string): string | undefined {
  return place.startsWith(COLLECTION) ? place.slice(COLLECTION.length).split("/")[0] : undefined;
}

export function sessionPlace(user: string | undefined, session: string): string {
  return `${userPlace(user)}/sessions/${segment(session)}`;
}

/** The places that a scope recalls from. */
export function visibleFrom({ agent, collections = [], ...whose }: SearchScope): string[] {
  const scopes: Scope[] = collections.map((collection) => ({ collection }));
  if (agent !== undefined) {
    const users = usersReadBy(whose.user).map((user) => ({ agent, user, shared: whose.shared }));
    scopes.push({ agent, ...whose }, ...users, { agent, shared: true });
  }
  return [...new Set(scopes.map(scopePlace))];
}

/** A place as one word, which a text index can hold. */
export function tokenOf(place: string): string {
  return `${hashOf(place, 32)}0`;
}
