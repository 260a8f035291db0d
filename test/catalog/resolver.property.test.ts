import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { Access } from "../../src/access/index.js";
import { flowAccount } from "../../src/access/principal.js";
import { resolveReferences } from "../../src/catalog/resolver.js";
import { loadConfig } from "../../src/config/index.js";
import { openStore } from "../../src/store/index.js";
import { tempDir } from "../support/files.js";
import { yaml } from "../support/flows.js";

const GROUPS = ["acme", "acme/sub", "acme-labs"];
const PROJECTS = ["acme/app", "acme/sub/lib", "acme/app2", "acme-labs/app"];
const VISIBILITIES = ["private", "restricted", "public"] as const;

const world = fc.record({
  memberships: fc.dictionary(
    fc.constantFrom(...GROUPS, ...PROJECTS),
    fc.constantFrom("guest", "reporter", "developer", "owner"),
    { maxKeys: 2 },
  ),
  /** Where the flow is enabled, which is where its service account is a member. Null when it runs as the user. */
  enabledIn: fc.option(fc.subarray([...PROJECTS, "acme"], { minLength: 1, maxLength: 2 })),
  project: fc.constantFrom(...PROJECTS),
  flowVisibility: fc.constantFrom("private", ...VISIBILITIES),
  ownItemsOnly: fc.boolean(),
  agents: fc.array(
    fc.record({
      project: fc.constantFrom(...PROJECTS),
      visibility: fc.constantFrom(...VISIBILITIES),
      state: fc.constantFrom("live", "live", "live", "live", "deleted", "missing", "other version"),
    }),
    { minLength: 3, maxLength: 8 },
  ),
});
type World = typeof world extends fc.Arbitrary<infer Value> ? Value : never;

/** The rules, stated without any of Duet's code. */
function verdict(given: World, agent: World["agents"][number]) {
  const top = (path: string) => path.split("/")[0];
  const reads = (places: string[]) =>
    agent.visibility === "public" ||
    places.some((place) => place === agent.project || agent.project.startsWith(`${place}/`)) ||
    (agent.visibility === "restricted" && places.some((place) => top(place) === top(agent.project)));
  const known = agent.state !== "deleted" && agent.state !== "missing" && reads(Object.keys(given.memberships));
  const sameGroup = top(agent.project) === top(given.project);
  const placed = {
    private: agent.project === given.project,
    restricted: sameGroup,
    public: sameGroup || !given.ownItemsOnly,
  }[agent.visibility];
  const visibleEnough = VISIBILITIES.indexOf(agent.visibility) >= VISIBILITIES.indexOf(given.flowVisibility);
  const allowed =
    known && placed && visibleEnough && agent.state === "live" && (!given.enabledIn || reads(given.enabledIn));
  return { allowed, named: known };
}

const store = await openStore({ dataDir: tempDir() });
afterAll(() => store.close());

test("the resolver follows the rules, and never names an item that the user may not read", async () => {
  const seen = new Map<string, number>();
  let scopes = 0;
  const property = fc.asyncProperty(world, async (given) => {
    const members = (path: string) => ({ members: given.memberships[path] ? { sam: given.memberships[path] } : {} });
    const groups = Object.fromEntries(
      GROUPS.map((path) => [path, { ...members(path), restricted_to_hierarchy: given.ownItemsOnly }]),
    );
    const settings = {
      users: { sam: {} },
      groups,
      projects: Object.fromEntries(PROJECTS.map((path) => [path, members(path)])),
    };
    const access = new Access(
      await loadConfig({ config: join(tempDir({ "duet.yml": yaml(settings) }), "duet.yml"), env: {} }),
    );
    const catalog = store.catalog(`world-${scopes++}`);
    await catalog.change(async (rows) => {
      for (const [id, { project, visibility, state }] of given.agents.entries()) {
        if (state === "missing") continue;
        await rows.saveItem({
          id,
          type: "agent",
          name: "Codename",
          description: "Classified",
          project,
          visibility,
          deleted: state === "deleted",
        });
        await rows.release(
          { itemId: id, version: state === "other version" ? "2.0.0" : "1.0.0", source: "", definition: {} },
          [],
        );
      }
    });

    const resolutions = await resolveReferences(catalog, {
      references: given.agents.map((_, itemId) => ({
        source: "ai-catalog",
        itemType: "agent",
        itemId,
        version: "1.0.0",
      })),
      human: access.principal(await access.user("sam")),
      account: given.enabledIn ? flowAccount(given.enabledIn) : undefined,
      project: given.project,
      group: access.groupSettings(given.project),
      visibility: given.flowVisibility,
      when: "run",
    });
    const found = resolutions.map((one) => ({
      allowed: !one.refusal,
      named: /Codename|Classified|acme/.test(JSON.stringify(one)),
    }));
    expect(found).toEqual(given.agents.map((agent) => verdict(given, agent)));
    for (const { refusal } of resolutions)
      seen.set(refusal?.code ?? "allowed", (seen.get(refusal?.code ?? "allowed") ?? 0) + 1);
  });
  await fc.assert(property, { seed: 41, numRuns: 300 });
  expect(
    [...seen]
      .filter(([, times]) => times >= 10)
      .map(([code]) => code)
      .sort(),
  ).toEqual(["allowed", "location", "unknown_item", "unknown_version", "visibility"]);
});
