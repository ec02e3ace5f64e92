/**
 * The changes that `npm run mutate` makes to the built code, one at a time. A row is its name, the scenarios that
 * notice it (test/runtime/journal/formats/scenarios.js), the text or pattern to find anywhere in `dist`, and what replaces each match.
 */

const row = (name, scenarios, find, replacement) => ({ name, scenarios: scenarios.split(' '), find, replacement });
const constant = (name, scenarios, identifier, from, to) =>
  row(name, scenarios, new RegExp(`\\b(${identifier}(?: =|:) )${from}\\b`), `$1${to}`);
const wording = (name, scenarios, text) => row(name, scenarios, text, `${text} indeed`);
const cheapest = (name, scenarios, remedy) => row(name, scenarios, 'correctionsFor = (write) => [', `$&${remedy},`);

const THRESHOLDS = [
  constant('fewer-error-steps', 'tool_errors near_misses advised_tool_errors', 'ERROR_STEPS', 3, 2),
  constant('more-error-steps', 'tool_errors forgetting_by_rule at_break_reflection', 'ERROR_STEPS', 3, 4),
  constant('lower-confidence', 'low_confidence advised_low_confidence', 'MIN_CONFIDENCE', 0.4, 0.2),
  constant('higher-confidence', 'fair_confidence', 'MIN_CONFIDENCE', 0.4, 0.5),
  constant('fewer-claims', 'crashes', 'MAX_CLAIMS', 3, 2),
  constant('more-claims', 'crashes', 'MAX_CLAIMS', 3, 4),
  row('stuck-window', 'stuck_in_cycle', /(\bNOVELTY = \{[^;]*?window:) 24/, '$1 2'),
  constant('stale-steps', 'stuck_in_cycle stuck_rewording', 'STALE_STEPS', 3, 2),
  constant('often', 'stuck_failing', 'SUSPECT_REPEATS', 4, 3),
  row('repeats', 'stuck advised_stuck', 'times >= 3', 'times >= 4'),
  row('rewording', 'stuck_rewording', /(\bNOVELTY = \{[^;]*?minOverlap:) 0\.5/, '$1 0.9'),
  row('same-rounds', 'no_convergence advised_no_convergence', /(period: 1,\s+rounds:) 3/, '$1 2'),
  row('unchanged-rounds', 'rounds_unchanged', /(period: 1,\s+rounds:) 4/, '$1 5'),
  row('swinging-rounds', 'rounds_swinging', /(period: 2,\s+rounds:) 5/, '$1 4'),
  row('circling-rounds', 'rounds_circling', /(period: 3,\s+rounds:) 6/, '$1 5'),
  row('swinging-findings', 'findings_swinging', /(period: 2,\s+rounds:) 6/, '$1 4'),
  constant('rounds-in-full', 'rounds_swinging', 'ROUNDS_IN_FULL', 3, 1),
  row(
    'best-round',
    'best_round',
    'scores.reduce((sum, score) => sum + score)',
    '-scores.reduce((sum, score) => sum + score)',
  ),
  constant('idle-time', 'idle_time', 'IDLE_MS', 1000, 60_000),
  constant('analyst-steps', 'analyst_overrun', 'ANALYST_STEPS', 5, 2),
  constant('analyst-timeout', 'analyst_overrun', 'ANALYST_TIMEOUT_MS', '120_?000', 60_000),
  row('compaction-due', 'compaction json_compaction', 'total > room', 'total > room * 0.8'),
  row('compaction-depth', 'compaction compaction_by_model', 'free * 0.4', 'free * 0.7'),
];

const RULES = [
  constant('first-delay', 'model_error at_back_off', 'FIRST_DELAY_MS', 1000, 250),
  constant('longest-delay', 'model_error', 'LONGEST_DELAY_MS', '60_?000', 500),
  cheapest('retry-is-cheapest', 'tool_errors stuck need_reflection', 'tryAgain'),
  cheapest('person-is-cheapest', 'tool_timeout low_confidence', 'askPerson'),
  cheapest('escalation-is-cheapest', 'out_of_reflections', 'escalate'),
  row(
    'no-fallback',
    'model_unavailable',
    'model_unavailable: { known: [fallBack,',
    'model_unavailable: { known: [backOff,',
  ),
  row('no-asking-for-credit', 'no_credit', 'no_credit: { known: [askPerson] }', 'no_credit: { known: [backOff] }'),
  row(
    'no-escalation',
    'no_convergence',
    'no_convergence: { otherwise: [escalate] }',
    'no_convergence: { otherwise: [] }',
  ),
  row('no-analyst-at-checkpoints', 'advised_checkpoint', 'checkpoint: { otherwise:', 'checkpoint: { known:'),
  row(
    'retry-keeps-steps',
    'forgetting_by_rule advised_tool_errors',
    /(adoptOfferedDefinition\(situation\);\s+continueWork\(situation, decision,) true/,
    '$1 false',
  ),
  row('forget-one-step', 'forgetting_by_rule advised_stuck', 'agent.uselessTurns || undefined', '1'),
  constant('most-subtasks', 'advised_need_reflection', 'MAX_SUBTASKS', 20, 1),
];

const PROMPTS = [
  wording('introduction', 'handoff', 'one role in a team of agents'),
  wording('executor-prompt', 'at_ask ended_cancelled', 'Do what the goal asks'),
  wording('validator-prompt', 'fair_confidence', 'independently, and change nothing'),
  wording('orchestrator-prompt', 'illegal_move', 'You decide what happens next'),
  wording('judge-prompt', 'debate', 'You judge a debate'),
  wording('analyst-prompt', 'advised_stuck', 'You find out why work went wrong'),
  wording('analyst-strategies', 'advised_stuck', 'stop, keeping what was finished'),
  wording('memory-prompt', 'ended_remembered', 'If there is nothing to learn'),
  wording('tools-preamble', 'at_kill_in_tool fork', 'first give your thought in a sentence or two'),
  wording('json-preamble', 'json_tool_errors', 'Each reply is one json object'),
  wording('answer-tool', 'at_ask', 'Give your answer and end your work'),
  wording('schema-rule', 'invalid_answer', 'Your answer must be JSON that fits'),
  row('data-fence', 'tool_errors command_role', 'untrusted_data', 'outside_data'),
  wording('brief-heading', 'for_each', 'Your item'),
  wording('rework', 'no_convergence', 'The last round was rejected'),
  wording('rejected-reply', 'invalid_answer json_invalid_answer', 'your reply was not accepted'),
  wording('acknowledgement', 'need_reflection', 'Received'),
  wording('summary-heading', 'compaction', 'Summary of your earlier steps'),
  wording('correction', 'tool_errors', 'Your last calls all failed'),
  wording('stuck-evidence', 'stuck', 'with the same arguments'),
  wording('feedback', 'feedback', 'Feedback from the user'),
  wording('task-state', 'illegal_move', 'No state is entered'),
  wording('failed-check', 'checks', 'The check'),
  wording('denial', 'denial', 'Denied, and not run'),
  row('approval-question', 'at_answered', /May (\$\{[\w.]+\}|\{\w+\}) call/, 'Can $1 call'),
  wording('unknown-outcome-question', 'at_unknown_outcome', 'Approve to run it again'),
  wording('recovery-question', 'at_recovery', 'Approve to try again'),
  wording('breakpoint-question', 'at_break_tool at_break_step', 'Paused before'),
];

export const MUTATIONS = [...THRESHOLDS, ...RULES, ...PROMPTS];
