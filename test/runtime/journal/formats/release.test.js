/** The stores that the release made stay usable. If one of these fails, mend the code: test/golden never changes. */
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { GUARANTEES, PHASES } from './guarantees.js';
import { hashOf, readLedger } from './ledger.js';
import { SUMMARISER } from './phases.js';
import { expectedOf, goldenStore, RELEASE_STORES, removeFolder, runPhases, unpack } from './stores.js';

const DIST = fileURLToPath(new URL('../../../../dist', import.meta.url));
const words = (text) => text.trim().split(/\s+/);

/** The release's vocabulary. A trigger is advisable if an analyst may be asked about it. */
const ADVISABLE = words(`model_refused context_overflow role_error tool_errors tool_timeout invalid_answer illegal_move
  stuck need_reflection low_confidence step_limit role_timeout checkpoint handoff_failed merge_conflict feedback
  no_convergence task_end`);
const TRIGGERS = [
  ...ADVISABLE,
  ...words(`model_error model_timeout model_unavailable no_credit definition_mismatch crashes unknown_outcome
    task_timeout budget`),
];
/** The 36th, `pruned`, is the whole journal of a task that can no longer be read. */
const TYPES = words(`submit answer feedback cancel limits start fork timer merge transition question decision entry
  reflection refusal outcome assignment resume revoke amend result note wait trouble late claim expired check_in
  evidence check action observation failure summary remembered`);

describe.each(['local', 'nats'])("the release's store on the %s bus", (bus) => {
  let folder;
  let expected;
  let ledger;
  let results;

  beforeAll(async () => {
    folder = unpack(goldenStore(RELEASE_STORES, bus));
    expected = expectedOf(folder);
    ledger = readLedger(join(folder, 'ledger.jsonl'));
    results = await runPhases(DIST, folder, bus, [...PHASES, 'showPruned']);
  }, 180_000);
  afterAll(() => removeFolder(folder));

  describe('as it was made', () => {
    const tasks = () => Object.values(expected.read);
    const inFlight = () => tasks().filter(({ listed }) => ['running', 'waiting'].includes(listed.status));
    const payloads = (type, among = tasks()) =>
      among.flatMap(({ messages }) => messages.filter((each) => each.type === type).map(({ payload }) => payload));
    const expectAll = (found, wanted) => expect(new Set(found)).toEqual(new Set(wanted));

    it('has a task in flight after every trigger, by the rules and by the analyst, and after every strategy', () => {
      const decisions = payloads('reflection', inFlight());
      const by = (who) => decisions.filter(({ decided_by }) => decided_by === who);
      const triggersBy = (who) => by(who).map(({ trigger }) => trigger);
      expect(TRIGGERS).toHaveLength(27);
      expectAll(triggersBy('rules'), TRIGGERS);
      expectAll(triggersBy('analyst'), ADVISABLE);
      expectAll(
        by('analyst').map(({ strategy }) => strategy),
        words('retry adjust_and_retry decompose escalate human abort'),
      );
      expect(payloads('resume', inFlight())).toContainEqual(expect.objectContaining({ forget: true }));
    });

    it('has an external call after the decision on each trigger', () => {
      const isSend = ({ type, payload }) => type === 'observation' && payload.tool === 'send';
      const beforeSending = inFlight().map(({ messages }) => ({
        messages: messages.slice(0, messages.findIndex(isSend) + 1),
      }));
      expectAll(
        payloads('reflection', beforeSending).map(({ trigger }) => trigger),
        TRIGGERS,
      );
    });

    it('has every type of message, kind of role and model mode', () => {
      const roles = payloads('assignment').map(({ role }) => role);
      expect(TYPES).toHaveLength(35);
      expectAll(
        tasks().flatMap(({ messages }) => messages.map(({ type }) => type)),
        TYPES,
      );
      expectAll(
        roles.map(({ kind }) => kind),
        words('executor validator orchestrator judge analyst memory'),
      );
      expectAll(
        roles.map(({ runs }) => runs),
        words('model function command external rules'),
      );
      expectAll(
        payloads('action').flatMap(({ setup }) => setup?.mode ?? []),
        ['tools', 'json'],
      );
    });

    it('has a task in every status, and at every kind of wait', () => {
      const { at_back_off, at_held, at_kill_in_tool } = expected.read;
      expectAll(
        tasks().map(({ listed }) => listed.status),
        words('queued running waiting succeeded incomplete failed cancelled'),
      );
      expectAll(
        tasks().flatMap(({ listed }) => listed.questions.map(({ kind }) => kind)),
        words('approval ask unknown_outcome gate recovery breakpoint'),
      );
      for (const point of words('step tool role state reflection'))
        expect(expected.read[`at_break_${point}`].listed.questions).toMatchObject([{ kind: 'breakpoint' }]);
      expect(at_back_off.messages.at(-1).type).toBe('timer');
      expect(at_held.exported.records.at(-1).hold).toBe('held');
      expect(at_kill_in_tool.messages.at(-1).payload.calls).toMatchObject([{ tool: 'send' }]);
      expect(expected.read['at_thread-next'].listed.status).toBe('queued');
    });

    it('holds the requests that were really sent', () => {
      const sent = new Set(ledger.filter(({ model }) => model && model !== SUMMARISER).map(({ request }) => request));
      const shown = tasks().flatMap(({ requests }) => Object.values(requests).map(hashOf));
      expect(shown.length).toBeGreaterThan(400);
      expect(shown.filter((hash) => !sent.has(hash))).toEqual([]);
    });

    it('was finished by the release with no external call repeated, and passed its replay', () => {
      const made = new Set(ledger.map(({ effect }) => effect));
      const left = Object.values(expected.finish).flatMap(({ effects }) => effects);
      expect(left.filter((effect) => made.has(effect))).toEqual([]);
      expect(tasks().filter(({ replay }) => replay?.ok === false)).toEqual([]);
    });
  });

  describe('under this build', () => {
    it.each(GUARANTEES.map((each) => [each.title, each]))('%s', (_, { compare }) => {
      for (const { name, wanted, found } of compare(expected, results)) expect(found, name).toEqual(wanted);
    });

    it('keeps the pruned task pruned', () => {
      expect(results.showPruned.error).toMatch(/was pruned/);
    });
  });
});
