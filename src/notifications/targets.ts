import type { Config } from "../config/index.js";
import type { NotificationSetting } from "../config/notification.js";
import { covers } from "../core/directory.js";
import type { Notification } from "../core/notification-protocol.js";
import type { Session } from "../core/session.js";

/** GitLab lets a team see the sessions of these environments. Those of any other are somebody's own chat. */
const SHARED_ENVIRONMENTS = ["ambient", "web"];

/**
 * The settings that ask for this event of the session. A session with a task queue of its own belongs to `duet run` or
 * to a flow test, and is nobody else's business. A dry run sends nothing.
 */
export function targetsFor(config: Config, session: Session, event: Notification["event"]): NotificationSetting[] {
  if (session.taskQueue || session.dryRun || !SHARED_ENVIRONMENTS.includes(session.environment)) return [];
  const settings = config.notifications ?? [];
  return settings.filter((setting) => setting.on.includes(event) && covers(setting, session.container.path));
}

/** The address that the setting names, if its variable holds one that can be posted to. */
export function addressOf({ env }: Config, { url_env }: NotificationSetting): URL | undefined {
  const url = URL.parse(env[url_env] ?? "");
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

export function secretOf({ env }: Config, { secret_env }: NotificationSetting): string | undefined {
  return env[secret_env]?.trim() || undefined;
}

export function badAddress({ url_env }: NotificationSetting): string {
  return `${url_env} must hold an https:// or http:// URL, without a user or a password, for notifications to be sent`;
}

/** What is wrong with the variables that notifications need. Chat services check no signature, so they need no secret. */
export function notificationProblems(config: Config): string[] {
  const problems = (config.notifications ?? []).flatMap((setting) => {
    if (!addressOf(config, setting)) return badAddress(setting);
    if (setting.format === "slack" || secretOf(config, setting)) return [];
    return `${setting.secret_env} is not set, so notifications to ${setting.url_env} are not signed`;
  });
  return [...new Set(problems)];
}
