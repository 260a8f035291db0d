import { z } from "zod";
import { ALL_PRIVILEGES, PRIVILEGES } from "../../core/privileges.js";
import { name, placeRef } from "../params.js";
import { directAccess, privilegeList, wireProject } from "../responses/gitlab.js";
import { type Route, route } from "../route.js";
import { BASE } from "./session.js";

const ACCESS_MS = 2 * 60 * 60 * 1000;

/** What GitLab's clients ask before they create a session. */
export const SETUP_ROUTES: readonly Route[] = [
  route({
    name: "listAgentPrivileges",
    method: "GET",
    path: `${BASE}/workflows/agent_privileges`,
    summary: "List the privileges that a session can have",
    params: z.object({}),
    returns: { description: "The privileges.", schema: privilegeList },
    handle: () => ({
      all_privileges: ALL_PRIVILEGES.map((name) => {
        const { id, description, byDefault } = PRIVILEGES[name];
        return { id, name, description, default_enabled: byDefault };
      }),
    }),
  }),
  route({
    name: "getDirectAccess",
    method: "POST",
    path: `${BASE}/direct_access`,
    summary: "Learn where to connect, and with which token",
    params: z.object({ project_id: placeRef.optional() }),
    returns: {
      description: "This server's address and the caller's own token: Duet issues none.",
      status: 201,
      schema: directAccess,
    },
    async handle({ project_id }, account, context) {
      if (project_id !== undefined) await account.place({ kind: "project", ref: project_id });
      const { serverUrl, token } = context.var;
      const expiry = new Date(Date.now() + ACCESS_MS);
      return {
        gitlab_rails: { base_url: serverUrl, token, token_expires_at: expiry.toISOString() },
        duo_workflow_service: {
          base_url: new URL(serverUrl).host,
          token: "",
          token_expires_at: Math.floor(expiry.getTime() / 1000),
          headers: {},
          secure: serverUrl.startsWith("https:"),
        },
        workflow_metadata: { extended_logging: false, is_team_member: false },
        server_capabilities: [],
      };
    },
  }),
  route({
    name: "getProject",
    method: "GET",
    path: "/api/v4/projects/:id",
    summary: "Find the project behind a git remote",
    params: z.object({ id: name.describe("An id, or a URL-encoded full path.") }),
    returns: { description: "The project.", schema: wireProject },
    async handle({ id }, account) {
      const project = await account.place({ kind: "project", ref: id });
      const path = project.path.replace(/^.*\//, "");
      const namespace = { id: project.kind === "project" ? (project.namespaceId ?? null) : null };
      return { id: project.id, name: path, path, path_with_namespace: project.path, namespace };
    },
  }),
];
