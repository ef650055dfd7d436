/** The user of a trigger's runs. */
export function triggerUser(workflow: string, trigger: string): string {
  return `trigger:${workflow}/${trigger}`;
}

/**
 * The users whose memories, lessons and saved states a user's runs read: that user, and for a trigger also `trigger:NAME`.
 * Stores of release 0.1.0 hold a trigger's data under that name. No new run writes there.
 */
export function usersReadBy(user: string | undefined): (string | undefined)[] {
  const trigger = /^trigger:.*\/([\w-]+)$/s.exec(user ?? "")?.[1];
  return trigger === undefined ? [user] : [user, `trigger:${trigger}`];
}
