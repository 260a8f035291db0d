import type { z } from "zod";
import { DuetError } from "../../errors.js";
import { decoded, pageOf, pathOf, segment, type Target } from "../../gitlab/paths.js";
import { integer, text } from "../parameters.js";

/** What a call is about. */
export interface Place {
  target: Target;
  /** The REST path of the thing itself: the project, the issue, the commit. */
  path: string;
  /** The iid, id or SHA of the thing inside the project or group, if the call is about one. */
  id: string;
}

/** The parameters that say what a tool is about, and how to read them. */
export interface Locator<Where = Place> {
  shape: z.ZodRawShape;
  locate(input: Record<string, unknown>, instance: string): Where;
}

const url = text.optional().describe("Its address in GitLab, in place of the ids");
const projectId = text.describe("The project's id or full path");
const groupId = text.describe("The group's id or full path");

export function invalid(message: string): DuetError {
  return new DuetError("invalid_arguments", message);
}

export function targetFrom(kind: Target["kind"], given: unknown): Target {
  return { kind, ref: decoded(String(given).trim()) };
}

export function placeOf(target: Target): Place {
  return { target, path: pathOf(target), id: "" };
}

export function page(address: unknown, instance: string): { target: Target; rest: string } {
  const given = String(address).trim();
  if (!URL.canParse(given) || new URL(given).host !== new URL(instance).host) {
    throw invalid(`${given} is not an address on ${instance}.`);
  }
  return pageOf(new URL(given), instance);
}

function container(kind: Target["kind"], input: Record<string, unknown>, instance: string): Target {
  const given = input[`${kind}_id`] ? targetFrom(kind, input[`${kind}_id`]) : undefined;
  if (!input.url) {
    if (given) return given;
    throw invalid(`Give either url or ${kind}_id.`);
  }
  const { ref } = page(input.url, instance).target;
  // A number cannot be compared with a path without asking GitLab.
  if (given && !/^\d+$/.test(String(given.ref)) && String(given.ref).toLowerCase() !== String(ref).toLowerCase()) {
    throw invalid(`url is in ${ref}, but ${kind}_id is ${given.ref}.`);
  }
  return { kind, ref };
}

export const PROJECT: Locator = {
  shape: { url, project_id: projectId.optional() },
  locate: (input, instance) => placeOf(container("project", input, instance)),
};

export const GROUP: Locator = {
  shape: { url, group_id: groupId.optional() },
  locate: (input, instance) => placeOf(container("group", input, instance)),
};

/** A project or a group: `url`, else `group_id`, else `project_id`. */
export const PARENT: Locator = {
  shape: { url, group_id: groupId.optional(), project_id: projectId.optional() },
  locate(input, instance) {
    if (input.url) return placeOf(page(input.url, instance).target);
    if (!input.group_id && !input.project_id) throw invalid("Give url, group_id or project_id.");
    return (input.group_id ? GROUP : PROJECT).locate(input, instance);
  },
};

/** A project that one required parameter names. */
export function projectIn(parameter: string): Locator {
  return { shape: { [parameter]: projectId }, locate: (input) => placeOf(targetFrom("project", input[parameter])) };
}

export const NOWHERE: Locator<undefined> = { shape: {}, locate: () => undefined };

/** `pattern` finds the thing's id in what follows `/-/` in its address. */
function inside(parent: Locator, parameter: string, type: z.ZodType, pattern: RegExp, collection: string): Locator {
  return {
    shape: { ...parent.shape, [parameter]: type.optional() },
    locate(input, instance) {
      const { target, path } = parent.locate(input, instance);
      const given = input[parameter] === undefined ? undefined : String(input[parameter]);
      const inUrl = input.url ? pattern.exec(page(input.url, instance).rest)?.[1] : undefined;
      const id = inUrl ?? given;
      if (!id)
        throw invalid(
          `Give ${parameter}, or a url that leads to one of the ${collection.replace(/^.*\//, "").replace("_", " ")}.`,
        );
      if (given && given !== id) throw invalid(`url leads to ${id}, but ${parameter} is ${given}.`);
      return { target, path: `${path}/${collection}/${segment(id)}`, id };
    },
  };
}

const iid = integer.describe("Its number, as its address shows it");

export const ISSUE = inside(PROJECT, "issue_iid", iid, /^(?:issues(?:\/incident)?|work_items)\/(\d+)/, "issues");
export const MERGE_REQUEST = inside(PROJECT, "merge_request_iid", iid, /^merge_requests\/(\d+)/, "merge_requests");
export const COMMIT = inside(PROJECT, "commit_sha", text, /^commit\/([\da-f]{5,64})/i, "repository/commits");
export const JOB = inside(PROJECT, "job_id", integer, /^jobs\/(\d+)/, "jobs");
export const EPIC = inside(GROUP, "epic_iid", iid, /^(?:epics|work_items)\/(\d+)/, "epics");
export const WORK_ITEM = inside(PARENT, "work_item_iid", iid, /^(?:work_items|issues|epics)\/(\d+)/, "work_items");

/** The review tools take no address. */
export const MERGE_REQUEST_BY_IDS: Locator = {
  shape: { project_id: projectId, merge_request_iid: iid },
  locate: MERGE_REQUEST.locate,
};

export const PIPELINE: Locator = {
  shape: { url: text.describe("The pipeline's address") },
  locate(input, instance) {
    const { target, rest } = page(input.url, instance);
    const id = /^pipelines\/(\d+)/.exec(rest)?.[1];
    if (!id) throw invalid(`${input.url} is not the address of a pipeline.`);
    return { target, path: `${pathOf(target)}/pipelines/${id}`, id };
  },
};
