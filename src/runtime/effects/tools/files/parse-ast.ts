/** `parse_ast`: a file's outline, or the code in it that matches an ast-grep pattern. */
import { extname } from 'node:path';
import type { SgNode } from '@ast-grep/napi';
import { z } from 'zod';
import { failed, succeeded } from '../../../../protocol/steps.ts';
import { clip, messageOf } from '../../../../protocol/text.ts';
import { defineBuiltIn } from '../tool.ts';
import { FilePath, openText } from './open-file.ts';

const MAX_FILE_BYTES = 2 * 1024 * 1024;
const MAX_RESULTS = 300;
const MAX_SNIPPET_CHARS = 500;

const JS_NODES = [
  'import_statement',
  'class_declaration',
  'function_declaration',
  'generator_function_declaration',
  'method_definition',
];
const TS_NODES = [
  ...JS_NODES,
  'abstract_class_declaration',
  'interface_declaration',
  'type_alias_declaration',
  'enum_declaration',
];
const PYTHON_NODES = ['import_statement', 'import_from_statement', 'class_definition', 'function_definition'];
const GLOBAL_VARIABLE = {
  kind: 'variable_declarator',
  inside: { inside: { any: [{ kind: 'program' }, { kind: 'export_statement' }] } },
};
const outlineRules = (kinds: string[]) => [...kinds.map((kind) => ({ kind })), GLOBAL_VARIABLE];

const LANGUAGES = [
  { name: 'JavaScript', extensions: ['.js', '.jsx', '.mjs', '.cjs'], outline: outlineRules(JS_NODES) },
  { name: 'TypeScript', extensions: ['.ts', '.mts', '.cts'], outline: outlineRules(TS_NODES) },
  { name: 'Tsx', extensions: ['.tsx'], outline: outlineRules(TS_NODES) },
  { name: 'python', extensions: ['.py', '.pyi'], outline: PYTHON_NODES.map((kind) => ({ kind })) },
];

async function loadParser() {
  const [grep, python] = await Promise.all([import('@ast-grep/napi'), import('@ast-grep/lang-python')]);
  grep.registerDynamicLanguage({ python: python.default });
  return grep;
}

/** A process may register languages only once. */
let parser: ReturnType<typeof loadParser> | undefined;

const lineRange = (node: SgNode) => ({ line: node.range().start.line + 1, end_line: node.range().end.line + 1 });

function toOutlineItem(node: SgNode) {
  const kind = String(node.kind()).replace(/_(declaration|definition|declarator|statement)$/, '');
  return {
    ...lineRange(node),
    kind,
    name: node.field('name')?.text(),
    text: clip(node.text().split(/\r?\n/, 1).join(), MAX_SNIPPET_CHARS),
  };
}

function toPatternMatch(node: SgNode, pattern: string) {
  const captures = [...pattern.matchAll(/\$(\$\$)?([A-Z][A-Z0-9_]*)/g)].map(([, many, name = '']) => {
    const nodes = many ? node.getMultipleMatches(name).filter((each) => each.isNamed()) : [node.getMatch(name)];
    const texts = nodes.map((each) => clip(each?.text() ?? '', MAX_SNIPPET_CHARS));
    return [name, many ? texts : texts[0]];
  });
  return { ...lineRange(node), text: clip(node.text(), MAX_SNIPPET_CHARS), captures: Object.fromEntries(captures) };
}

export const parseAst = defineBuiltIn({
  description:
    'Parses one JavaScript, TypeScript or Python file. Gives its imports, classes and functions with their lines or, with a pattern, ' +
    'the code of that shape however it is laid out. Use it for an overview of a long file, or to find calls. ' +
    'Do not use it for comments, plain text or many files at once (use search_code).',
  parameters: z.object({
    path: FilePath,
    pattern: z
      .string()
      .max(2000)
      .optional()
      .describe('Code in which $NAME stands for one node and $$$NAME for any number, such as db.$METHOD($$$ARGS)'),
  }),
  effect: 'read',
  async run({ path: given, pattern }, context) {
    const { path, bytes } = await openText(context, given, 'read');
    const language = LANGUAGES.find(({ extensions }) => extensions.includes(extname(path).toLowerCase()));
    if (!language) {
      return failed(
        `Only ${LANGUAGES.flatMap(({ extensions }) => extensions).join(', ')} files can be parsed. Use search_code or read_file.`,
      );
    }
    if (bytes.length > MAX_FILE_BYTES) return failed(`"${given}" is too large to parse. Use search_code.`);
    parser ??= loadParser();
    const root = (await (await parser).parseAsync(language.name, new TextDecoder().decode(bytes))).root();
    let nodes: SgNode[];
    try {
      nodes = root.findAll({ rule: pattern ? { pattern } : { any: language.outline } });
    } catch (error) {
      return failed(`The pattern must be one whole expression or statement. ${messageOf(error)}`);
    }
    const data = nodes
      .slice(0, MAX_RESULTS)
      .map((node) => (pattern ? toPatternMatch(node, pattern) : toOutlineItem(node)));
    const broken = root.find({ rule: { kind: 'ERROR' } });
    const caveats = [
      ...(nodes.length > MAX_RESULTS ? [`These are the first ${MAX_RESULTS} of ${nodes.length}.`] : []),
      ...(broken ? [`The file has a syntax error at line ${lineRange(broken).line}, so some may be missing.`] : []),
    ];
    return caveats.length > 0 ? { status: 'partial', data, error_message: caveats.join(' ') } : succeeded(data);
  },
});
