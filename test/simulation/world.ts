import { makeGrant } from "../../src/cluster/grants/grant.ts";
import { liftRevocation, revokeJoins } from "../../src/cluster/grants/revoke.ts";
import { endLapsedJoins, removeLapsedRecords } from "../../src/cluster/sweep/lapsed-joins.ts";
import type { NamespaceObject, NetworkPolicy } from "../../src/kube/objects.ts";
import { Pruning } from "../../src/migration/prune/execute.ts";
import { planPrune } from "../../src/migration/prune/plan.ts";
import { snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { stackModel } from "../../src/stack/config/stack-model.ts";
import { instant } from "../../src/stack/lifecycle/grants.ts";
import { type Command, type Fault, type Outcome, Stage } from "./actors.ts";
import { MemoryServer } from "./api-server.ts";
import { Hands } from "./by-hand.ts";
import { type Config, edited, HOUR, LIMITS, OWNERS, parsed, type Sight } from "./configs.ts";
import { assertDeclaredState, assertDiffWasRight, diffOf } from "./declared-state.ts";
import { Dice } from "./dice.ts";
import { Refused, SimulatedRun } from "./engine.ts";
import { annotation, hasLapsed, labelOf, Oracle, type Player, Violation } from "./oracle.ts";

/** A command, and what to check once it has ended. `isCalm` says that no fault struck it or the command beside it. */
interface Move extends Command {
  readonly title: string;
  after(outcome: Outcome, circumstances: { isAlone: boolean; isCalm: boolean }): Promise<void> | void;
}

/** The refusals that ask a user for a decision, each about the namespace that it names first. */
const NEEDS_DECISION = /^"([\w-]+)".*(is offered to|nothing in it was touched|state is not this one|is a copy)/;

/** A cluster, two or three stacks, and the people around them. */
export class World {
  readonly log: string[] = [];
  /** How often each kind of move was made, and how it ended. */
  readonly counts = new Map<string, number>();
  now = Date.parse("2030-01-01T00:00:00Z");
  readonly #server = new MemoryServer();
  readonly #oracle = new Oracle(this.#server);
  readonly #stage = new Stage(this.#server, this.#oracle, (line) => this.log.push(line));
  readonly #hands = new Hands(this.#server, this.#oracle, this.#stage);
  readonly #players: Player[];
  readonly #justRevoked: { joiner: NamespaceObject; to?: string; gate?: string }[] = [];

  constructor(seed: number) {
    const dice = new Dice(seed);
    const owners = dice.chance(0.3) ? [...OWNERS, OWNERS[0] as string] : OWNERS;
    this.#players = owners.map((owner, index) => ({
      title: index < OWNERS.length ? owner : `${owner} on another machine`,
      owner,
      state: new Map(),
      config: { resources: dice.chance(0.5) ? "compact" : "separate", namespaces: {} },
      earlier: [],
    }));
  }

  /** What a step does depends on its seed, and on what there is to do it to. */
  async step(seed: number): Promise<void> {
    const dice = new Dice(seed);
    const [player, other] = [dice.pick(this.#players), dice.pick(this.#players)] as [Player, Player];
    const command = () =>
      dice.pick([
        () => this.#grant(dice),
        () => this.#revoke(dice),
        () => this.#revoke(dice),
        () => this.#sweep(dice),
      ])?.();
    const beside = () =>
      dice.chance(0.3) && other !== player && this.#areApart(player, this.#edit(other, dice))
        ? this.#up(other, dice)
        : command();
    const byHand = (title: string, act: () => void) => () => {
      this.log.push(`by hand: ${title}`);
      this.#count(title);
      act();
    };
    const hands = this.#hands;
    await dice.weighted<() => unknown>([
      [hands.existing().length < 2 ? 90 : 22, () => this.#play(dice, this.#up(this.#edit(player, dice), dice))],
      [6, () => this.#play(dice, this.#up(this.#revert(player), dice))],
      [5, () => this.#play(dice, this.#up(player, dice))],
      [9, () => this.#play(dice, this.#up(dice.chance(0.5) ? this.#edit(player, dice) : player, dice), beside())],
      [
        4,
        () =>
          this.#play(dice, this.#up(this.#toggleLimits(player), dice), this.#revoke(dice, this.#oracle.heldBy(player))),
      ],
      [2, () => this.#play(dice, this.#destroy(player, dice))],
      [1, () => this.#play(dice, this.#up(this.#loseState(player), dice, true))],
      [6, () => this.#play(dice, this.#grant(dice))],
      [4, () => this.#play(dice, this.#revoke(dice))],
      [2, () => this.#play(dice, this.#lift(dice))],
      [8, () => this.#play(dice, this.#sweep(dice))],
      [2, () => this.#play(dice, command(), command())],
      [3, () => this.#play(dice, this.#prune(dice))],
      [4, byHand("delete a namespace", () => hands.deleteNamespace(dice))],
      [1, byHand("create a namespace", () => hands.createStranger(dice))],
      [1, byHand("back up", () => hands.backUp(dice))],
      [3, byHand("restore a backup", () => hands.restore(dice))],
      [3, byHand("remove a join's label", () => hands.removeJoinLabel(dice))],
      [2, byHand("remove nsjoin/reclaim", () => hands.removeReclaim(dice))],
    ])();
  }

  async #play(dice: Dice, first: Move | undefined, second?: Move): Promise<void> {
    if (!first) return;
    const moves = second ? [first, second] : [first];
    this.log.push(moves.map(({ title }) => title).join("\n  and meanwhile "));
    const outcomes = await this.#stage.play(dice, first, second);
    const isCalm = outcomes.every(({ wasTroubled }) => !wasTroubled);
    if (second) this.#count("two at once");
    for (const [index, move] of moves.entries()) {
      const outcome = outcomes[index] as Outcome;
      this.#count(
        `${move.actor.kind} ${outcome.wasTroubled ? "struck by a fault" : outcome.error ? "refused" : "done"}`,
      );
      await move.after(outcome, { isAlone: !second, isCalm });
    }
    if (outcomes.every(({ error }) => !error)) this.#assertRevocationsHold();
    this.#justRevoked.length = 0;
  }

  #edit(player: Player, dice: Dice): Player {
    for (let edits = 1 + dice.below(3); edits > 0; edits--)
      this.#setConfig(player, edited(player.config, dice, this.#sight(player)));
    return player;
  }

  /** An edit that has a run write inside each namespace, and not to the Namespace itself. */
  #toggleLimits(player: Player): Player {
    const entries = Object.entries(player.config.namespaces).map(([name, entry]) => [
      name,
      { ...entry, limits: entry.limits ? undefined : LIMITS },
    ]);
    this.#setConfig(player, { ...player.config, namespaces: Object.fromEntries(entries) });
    return player;
  }

  /** A write to a policy has no precondition on its namespace, so one that changes hands must not have two runs at once. */
  #areApart(one: Player, other: Player): boolean {
    const takesFrom = (taker: Player, holder: Player) =>
      this.#oracle.heldBy(holder).some(({ metadata }) => taker.config.namespaces[metadata.name]?.adopt);
    return !takesFrom(one, other) && !takesFrom(other, one);
  }

  #setConfig(player: Player, config: Config): void {
    if (parsed(config)) player.config = config;
  }

  /** Goes back to the config of the run before the last. */
  #revert(player: Player): Player {
    player.config = player.earlier.at(-2) ?? { ...player.config, namespaces: {} };
    return player;
  }

  #loseState(player: Player): Player {
    this.log.push(`${player.title} loses its state`);
    const lost = { ...player };
    for (const live of this.#oracle.heldBy(player)) this.#oracle.of(live).holder = lost;
    player.state = new Map();
    return player;
  }

  #sight(player: Player): Sight {
    const foreign = this.#hands.existing().filter((it) => this.#oracle.of(it).holder !== player);
    return {
      adoption: (name) => {
        const live = foreign.find(({ metadata }) => metadata.name === name);
        const from = annotation(live, "owner") ?? annotation(live, "released");
        return live && (from ? { from } : true);
      },
      targets: gatesOf(foreign),
      rival: OWNERS.find((owner) => owner !== player.owner) as string,
    };
  }

  #up(player: Player, dice: Dice, recover = false): Move | undefined {
    const [oracle, { config: written, state }] = [this.#oracle, player];
    const config = parsed(written);
    if (!config) return undefined;
    const stack = stackModel(player.owner, config);
    const [fault, refresh] = [faultFor(dice, 0.3, 12), dice.chance(0.85)];
    const review = !fault && dice.chance(0.3) ? diffOf(this.#server, stack, config) : undefined;
    const isOnlyState = (live: NamespaceObject) =>
      !oracle.of(live).holder || (oracle.of(live).holder === player && oracle.of(live).isSettled);
    const isExact = this.#hands
      .existing()
      .every((live) => annotation(live, "owner") !== player.owner || isOnlyState(live));
    const settled = oracle.heldBy(player).filter((live) => oracle.of(live).isSettled);
    for (const live of oracle.heldBy(player)) oracle.tries(player, live);
    player.earlier.push(written);
    const run: Move["run"] = (client, isKilled) =>
      new SimulatedRun(stack, state, { client, refresh, recover, isKilled }).up();
    const actor = { kind: "up", player, recover } as const;
    const after: Move["after"] = async ({ error, wasTroubled }, { isAlone }) => {
      if (review && isAlone && review.refusals.length > 0 !== error instanceof Refused)
        throw new Violation("diff and up disagree on a refusal");
      if (error instanceof Refused) for (const live of settled) oracle.of(live).isSettled = true;
      if (error) return wasTroubled ? undefined : this.#afterRefusal(player, error, isAlone, dice);
      for (const live of oracle.heldBy(player)) {
        const entry = written.namespaces[live.metadata.name];
        if (entry) oracle.settles(player, live, entry);
      }
      if (!isAlone) return;
      assertDeclaredState(this.#server, oracle, player);
      oracle.assertAccessIsGiven(() => true);
      if (review) assertDiffWasRight(this.#server, review, isExact);
      if (!dice.chance(0.1)) return;
      this.log.push("  and the same up again");
      const [again] = await this.#stage.play(dice, { actor, run });
      if (again?.writes) throw new Violation("a second up wrote to the cluster");
    };
    const flags = `${refresh ? "" : " --refresh=false"}${recover ? " with NSJOIN_RECOVER" : ""}`;
    return { title: `${player.title}: up${flags} of ${JSON.stringify(written)}`, actor, fault, run, after };
  }

  /** A run that nothing disturbed may fail only to ask for a decision. Most users then make one. */
  #afterRefusal(player: Player, error: Error, isAlone: boolean, dice: Dice): void {
    const held = new Set(this.#oracle.heldBy(player).map(({ metadata }) => metadata.name));
    if (isAlone && !(error instanceof Refused)) {
      const [, name = "", cause] = NEEDS_DECISION.exec(error.message) ?? [];
      if (!cause || (held.has(name) && cause !== "is offered to"))
        throw new Violation(`a plain up failed: ${error.message}`);
    }
    this.#forget(player, error);
    if (dice.chance(0.2)) return;
    const { adoption, targets } = this.#sight(player);
    const { namespaces } = player.config;
    const isThere = ({ to, gate }: { to: string; gate: string }) =>
      (to in namespaces && !adoption(to)) || targets.some((it) => it.to === to && it.gate === gate);
    const entries = Object.entries(namespaces)
      .filter(([name]) => !adoption(name))
      .map(([name, entry]) => [name, { ...entry, joins: entry.joins?.filter(isThere) }]);
    const closeGates = gatesOf(this.#hands.existing()).map(({ to, gate }) => `${to}/${gate}`);
    this.#setConfig(player, { ...player.config, closeGates, namespaces: Object.fromEntries(entries) });
  }

  /** Runs the command that an error gives for forgetting a namespace that is someone else's by now. */
  #forget({ state }: Player, { message }: Error): void {
    const [, key] = /state delete .*::(nsjoin:index:(Claim|Namespaces)::\w+)'/.exec(message) ?? [];
    if (key) state.delete(key);
  }

  #destroy(player: Player, dice: Dice): Move {
    const stack = stackModel(player.owner, { closeGates: player.config.closeGates });
    const isCompact = [...player.state.keys()].every((key) => !key.includes("Claim"));
    for (const live of this.#oracle.heldBy(player)) this.#oracle.of(live).isSettled = false;
    return {
      title: `${player.title}: destroy`,
      actor: { kind: "destroy", player, recover: false },
      fault: faultFor(dice, 0.3, 6),
      run: (client, isKilled) =>
        new SimulatedRun(stack, player.state, { client, refresh: true, recover: false, isKilled }).destroy(),
      after: ({ error, writes }) => {
        if (!error && this.#oracle.heldBy(player).length > 0)
          throw new Violation("a destroy succeeded, and left a namespace owned");
        if (isCompact && writes > 0 && error?.message.includes("would close"))
          throw new Violation("a destroy was refused after it had begun");
        if (error) this.#forget(player, error);
      },
    };
  }

  #grant(dice: Dice): Move | undefined {
    const joiner = dice.pick(this.#hands.existing().filter((it) => annotation(it, "owner")));
    if (!joiner) return undefined;
    const known = this.#oracle.of(joiner);
    const unjoined = [
      ...gatesOf(this.#hands.existing().filter((it) => it !== joiner)),
      ...known.applied,
      ...known.applied,
    ].filter((it) => !(labelOf(it) in (joiner.metadata.labels ?? {})) || dice.chance(0.2));
    const { to, gate } = dice.pick(unjoined) ?? {};
    if (!to || !gate) return undefined;
    const { name } = joiner.metadata;
    const grant = {
      joiner: name,
      target: to,
      gate,
      by: "on-call",
      reason: "test",
      at: instant(this.now),
      until: instant(this.now + HOUR),
    };
    const given = { to, gate, direction: "outbound", expires: grant.until } as const;
    known.given.push(given);
    return {
      title: `grant ${name} ${to}/${gate}`,
      actor: { kind: "grant" },
      fault: faultFor(dice, 0.15, 2),
      run: (client) => makeGrant(client, grant, undefined),
      after: ({ writes }) => {
        if (writes === 0) known.given = known.given.filter((it) => it !== given);
      },
    };
  }

  #revoke(dice: Dice, among = this.#hands.existing()): Move | undefined {
    const oracle = this.#oracle;
    const owned = among.filter((it) => annotation(it, "owner"));
    const joiner = dice.pick([...owned, ...owned.flatMap((it) => oracle.of(it).given.map(() => it))]);
    if (!joiner) return undefined;
    const { name } = joiner.metadata;
    const { to, gate } = (dice.chance(0.5) && dice.pick(oracle.of(joiner).given)) || {};
    const asked = { joiner: name, target: to, gate, by: "on-call", reason: "test", at: instant(this.now) };
    const wasUnsure = oracle.unsure.has(name);
    oracle.unsure.add(name);
    return {
      title: `revoke ${name}${to ? ` ${to}/${gate}` : ""}`,
      actor: { kind: "revoke" },
      fault: faultFor(dice, 0.15, 4),
      run: (client) => revokeJoins(client, asked, this.now),
      after: ({ error, writes, wasTroubled }, { isCalm }) => {
        const live = this.#server.namespace(name);
        if (wasTroubled || (error && writes > 0) || !isCalm || !annotation(live, "owner")) return;
        if (!wasUnsure) oracle.unsure.delete(name);
        if (error || !live) return;
        oracle.revoked.set(name, [...(oracle.revoked.get(name) ?? []), { to, gate }]);
        const known = oracle.of(live);
        known.applied = known.applied.filter((join) => !oracle.isRevoked(name, join));
        this.#justRevoked.push({ joiner: live, to, gate });
      },
    };
  }

  #assertRevocationsHold(): void {
    const revoked = this.#justRevoked;
    if (revoked.length === 0) return;
    this.#oracle.assertAccessIsGiven(
      (join, { metadata }) =>
        !revoked.some(
          ({ joiner, to, gate }) =>
            joiner.metadata.uid === metadata.uid && (!to || (to === join.to && gate === join.gate)),
        ),
    );
  }

  #lift(dice: Dice): Move | undefined {
    const { revoked, unsure } = this.#oracle;
    const [name, all = []] = dice.pick([...revoked]) ?? [];
    const { to, gate } = dice.pick(all) ?? {};
    if (!name || all.length === 0) return undefined;
    return {
      title: `revoke --lift ${name}${to ? ` ${to}/${gate}` : ""}`,
      actor: { kind: "revoke" },
      fault: faultFor(dice, 0.15, 2),
      run: (client) => liftRevocation(client, name, { target: to, gate }, this.now),
      after: ({ error, wasTroubled }) => {
        if (wasTroubled) unsure.add(name);
        else if (error && !unsure.has(name)) throw new Violation(`a revocation could not be lifted: ${error.message}`);
        revoked.set(
          name,
          all.filter((it) => it.to !== to || it.gate !== gate),
        );
      },
    };
  }

  #sweep(dice: Dice): Move {
    const hours = dice.pick([0, 1.5, 3]) ?? 0;
    this.now += hours * HOUR;
    return {
      title: `${hours} hours later, the sweep`,
      actor: { kind: "sweep" },
      fault: faultFor(dice, 0.4, 2),
      run: async (client) => [await endLapsedJoins(client), await removeLapsedRecords(client)],
      after: (_, { isAlone, isCalm }) => {
        if (!isAlone || !isCalm) return;
        // What a run has left half done is for the next run to finish.
        this.#oracle.assertAccessIsGiven((join, joiner) => !hasLapsed(join) || !this.#oracle.of(joiner).isSettled);
      },
    };
  }

  #prune(dice: Dice): Move {
    this.#hands.addOldPolicy(dice);
    const [namespaces, policies] = [
      this.#server.all<NamespaceObject>("namespaces"),
      this.#server.all<NetworkPolicy>("networkpolicies"),
    ];
    const snapshot = snapshotOf({ namespaces, policies });
    const plan = planPrune(snapshot, ({ metadata }) => metadata.name.startsWith("old-"));
    const run: Move["run"] = (client) => new Pruning(client, snapshot, plan).run(() => {});
    return { title: "prune", actor: { kind: "prune" }, fault: faultFor(dice, 0.1, 1), run, after() {} };
  }

  #count(what: string): void {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
  }
}

function gatesOf(namespaces: NamespaceObject[]): { to: string; gate: string }[] {
  return namespaces.flatMap((it) =>
    (annotation(it, "gates")?.split(",") ?? []).map((gate) => ({ to: it.metadata.name, gate })),
  );
}

function faultFor(dice: Dice, probability: number, writes: number): Fault | undefined {
  const kind = dice.pick(["killed before", "killed after", "refused"] as const);
  return kind && dice.chance(probability) ? { kind, atWrite: dice.below(1 + dice.below(writes + 2)) } : undefined;
}
