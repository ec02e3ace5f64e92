/** `parse_ast`: a file's outline, or the code in it that matches an ast-grep pattern. */
import { extname } from 'node:path';
import type { SgNode } from '@ast-grep/napi';
import { z } from 'zod';
import { failed, succeeded } from '../../../../protocol/steps.ts';
import { clip, messageOf } from '../../../../protocol/text.ts';
import { defineBuiltIn } from '../tool.ts';
import { FilePath, openText } from './open-file.ts';

const LARGEST_BYTES = 2 * 1024 * 1024;
const MOST_FOUND = 300;
const SHOWN_CHARS = 500;

const JS = [
  'import_statement',
  'class_declaration',
  'function_declaration',
  'generator_function_declaration',
  'method_definition',
];
const TS = [...JS, 'abstract_class_declaration', 'interface_declaration', 'type_alias_declaration', 'enum_declaration'];
const PYTHON = ['import_statement', 'import_from_statement', 'class_definition', 'function_definition'];
const TOP_VARIABLE = {
  kind: 'variable_declarator',
  inside: { inside: { any: [{ kind: 'program' }, { kind: 'export_statement' }] } },
};
const kinds = (names: string[]) => names.map((kind) => ({ kind }));

const LANGUAGES = [
  { name: 'JavaScript', extensions: ['.js', '.jsx', '.mjs', '.cjs'], outline: [...kinds(JS), TOP_VARIABLE] },
  { name: 'TypeScript', extensions: ['.ts', '.mts', '.cts'], outline: [...kinds(TS), TOP_VARIABLE] },
  { name: 'Tsx', extensions: ['.tsx'], outline: [...kinds(TS), TOP_VARIABLE] },
  { name: 'python', extensions: ['.py', '.pyi'], outline: kinds(PYTHON) },
];

async function load() {
  const [grep, python] = await Promise.all([import('@ast-grep/napi'), import('@ast-grep/lang-python')]);
  grep.registerDynamicLanguage({ python: python.default });
  return grep;
}

/** A process may register languages only once. */
let parser: ReturnType<typeof load> | undefined;

const linesOf = (node: SgNode) => ({ line: node.range().start.line + 1, end_line: node.range().end.line + 1 });

function outlined(node: SgNode) {
  const kind = String(node.kind()).replace(/_(declaration|definition|declarator|statement)$/, '');
  return {
    ...linesOf(node),
    kind,
    name: node.field('name')?.text(),
    text: clip(node.text().split(/\r?\n/, 1).join(), SHOWN_CHARS),
  };
}

function matched(node: SgNode, pattern: string) {
  const captures = [...pattern.matchAll(/\$(\$\$)?([A-Z][A-Z0-9_]*)/g)].map(([, many, name = '']) => {
    const nodes = many ? node.getMultipleMatches(name).filter((each) => each.isNamed()) : [node.getMatch(name)];
    const texts = nodes.map((each) => clip(each?.text() ?? '', SHOWN_CHARS));
    return [name, many ? texts : texts[0]];
  });
  return { ...linesOf(node), text: clip(node.text(), SHOWN_CHARS), captures: Object.fromEntries(captures) };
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
  async run({ path: given, pattern }, site) {
    const { path, bytes } = await openText(site, given, 'read');
    const language = LANGUAGES.find(({ extensions }) => extensions.includes(extname(path).toLowerCase()));
    if (!language) {
      return failed(
        `Only ${LANGUAGES.flatMap(({ extensions }) => extensions).join(', ')} files can be parsed. Use search_code or read_file.`,
      );
    }
    if (bytes.length > LARGEST_BYTES) return failed(`"${given}" is too large to parse. Use search_code.`);
    parser ??= load();
    const root = (await (await parser).parseAsync(language.name, new TextDecoder().decode(bytes))).root();
    let nodes: SgNode[];
    try {
      nodes = root.findAll({ rule: pattern ? { pattern } : { any: language.outline } });
    } catch (error) {
      return failed(`The pattern must be one whole expression or statement. ${messageOf(error)}`);
    }
    const data = nodes.slice(0, MOST_FOUND).map((node) => (pattern ? matched(node, pattern) : outlined(node)));
    const broken = root.find({ rule: { kind: 'ERROR' } });
    const caveats = [
      ...(nodes.length > MOST_FOUND ? [`These are the first ${MOST_FOUND} of ${nodes.length}.`] : []),
      ...(broken ? [`The file has a syntax error at line ${linesOf(broken).line}, so some may be missing.`] : []),
    ];
    return caveats.length > 0 ? { status: 'partial', data, error_message: caveats.join(' ') } : succeeded(data);
  },
});
