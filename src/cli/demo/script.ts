/**
 * The scripted stand-in for a model that plays all four roles of examples/sql-refactor. It keeps no state:
 * each reply follows from the request alone, so a demo that was killed carries on.
 */
import type { AssistantMessage, ChatRequest } from '../../protocol/chat.ts';
import type { ModelFunction } from '../../runtime/index.ts';
import { BOOKS, CUSTOMERS, CUSTOMERS_BROKEN, MISSED, ORDERS, ORDERS_UNFINISHED } from './rewrites.ts';

type Call = [tool: string, args: object];
type Turn = [thought: string, ...calls: Call[]];

const read = (path: string): Call => ['read_file', { path }];
const write = (path: string, content: string): Call => ['write_file', { path, content }];
const answer = (value: unknown): Call => ['final_answer', { answer: value }];
const dispatch = (role: string, goal: string, reason: string): Call => ['dispatch', { role, goal, reason }];
const RUN_TEST: Call = ['run_test', {}];

const MISSED_LINE = ORDERS_UNFINISHED.split('\n').findIndex((line) => line.includes(MISSED)) + 1;
const MISSED_AT = `src/orders.js:${MISSED_LINE}`;
const REWORK_GOAL = `Bind the status filter at ${MISSED_AT}`;

const FIRST_MOVE: Turn = [
  'Nothing is known about the code yet.',
  dispatch('analyzer', 'List every place in src where SQL is built from strings', 'Find the sites before any edit'),
];

/** The orchestrator's next move, by the role that it dispatched last. */
const MOVE_AFTER: Record<string, Turn> = {
  analyzer: [
    'The analyzer found 11 sites in three files.',
    dispatch('refactorer', 'Parameterise the listed sites and keep the tests passing', 'The sites are known'),
  ],
  refactorer: [
    'The refactorer says that it is done. That needs checking.',
    dispatch('validator', 'Check that no value can reach SQL as text', 'The changes are ready for review'),
  ],
  validator: ['The review found one site left.', dispatch('refactorer', REWORK_GOAL, 'One site is still injectable')],
};

const SITES = `11 sites build SQL from strings:
- src/customers.js:2, 6, 11 (LIKE), 15
- src/books.js:10 (ORDER BY, needs an allow-list), 14 (IN list), 18, 22
- src/orders.js:2, 4, 9
Harmless: src/reports.js joins only constants, and the other templates are messages.`;

const ANALYSIS: Turn[] = [
  ['First, where is there any SQL?', ['search_code', { pattern: 'SELECT|INSERT|UPDATE|DELETE' }]],
  [
    'Four files have queries. The syntax tree will show what each call is given.',
    ...['customers', 'books', 'orders'].map(
      (name): Call => ['parse_ast', { path: `src/${name}.js`, pattern: 'db.$METHOD($$$ARGS)' }],
    ),
  ],
  ['reports.js joins strings too, but they may be constants.', read('src/reports.js')],
  ['They are. The other three files need work.', answer(SITES)],
];

const REFACTORING: Turn[] = [
  ['I will read the three files first.', read('src/customers.js'), read('src/books.js'), read('src/orders.js')],
  ['Each value in customers.js becomes a placeholder.', write('src/customers.js', CUSTOMERS_BROKEN)],
  ['The IN list needs a placeholder per id, and ORDER BY an allow-list.', write('src/books.js', BOOKS)],
  ['Now the three sites in orders.js.', write('src/orders.js', ORDERS_UNFINISHED)],
  ['Behaviour should be unchanged.', RUN_TEST],
  [
    "The name search fails: in '%?%' the question mark is just text. The wildcards belong in the value.",
    write('src/customers.js', CUSTOMERS),
  ],
  ['That should mend it.', RUN_TEST],
  ['The tests pass.', answer('Parameterised 11 queries in three files. ORDER BY now uses an allow-list.')],
];

const REWORK: Turn[] = [
  ['I missed a fragment in ordersOf.', read('src/orders.js')],
  ['The status goes into the list of values.', write('src/orders.js', ORDERS)],
  ['The filter should work as before.', RUN_TEST],
  [
    'The tests pass.',
    answer('Parameterised 12 queries in three files, with the status filter. ORDER BY now uses an allow-list.'),
  ],
];

const INSPECTION: Turn = [
  'Tests and lint pass, but ordersOf assembles its WHERE clause from pieces. I will read it.',
  read('src/orders.js'),
];

const REJECTION: Turn = [
  'One piece still has a value pasted into it.',
  answer({
    pass: false,
    score: 0.7,
    findings: [{ problem: 'ordersOf pastes the wanted status into its WHERE clause. Bind it.', location: MISSED_AT }],
  }),
];

const APPROVAL: Turn = ['Every value is bound now.', answer({ pass: true, score: 1, findings: [] })];

const OFF_SCRIPT: Turn = ['The script has ended.', ['need_reflection', { reason: 'The demo has no reply for this.' }]];

function turnFor({ messages, tools = [] }: ChatRequest, step: number): Turn | undefined {
  const holds = (name: string) => tools.some((tool) => tool.function.name === name);
  const brief = messages.find((message) => message.role === 'user')?.content ?? '';
  if (holds('dispatch')) {
    const last = [...brief.matchAll(/Decision \d+: dispatched (\w+)/g)].at(-1)?.[1];
    return last === undefined ? FIRST_MOVE : MOVE_AFTER[last];
  }
  if (holds('parse_ast')) return ANALYSIS[step];
  if (holds('write_file')) return (brief.includes(REWORK_GOAL) ? REWORK : REFACTORING)[step];
  const file = messages.findLast((message) => message.role === 'tool');
  if (file === undefined) return INSPECTION;
  return file.content.includes(MISSED) ? REJECTION : APPROVAL;
}

export const demoModel: ModelFunction = (request): AssistantMessage => {
  const step = request.messages.filter((message) => message.role === 'assistant').length;
  const [thought, ...calls] = turnFor(request, step) ?? OFF_SCRIPT;
  return {
    role: 'assistant',
    content: thought,
    tool_calls: calls.map(([name, args], index) => ({
      id: `call_${step}_${index}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(args) },
    })),
  };
};
