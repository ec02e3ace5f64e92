/** Runs an embedding model, and measures what search must know about it: its scale, and the scripts that it reads. */
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { basename, dirname } from 'node:path';
import { AutoConfig, AutoTokenizer, env, FeatureExtractionPipeline, PreTrainedModel } from '@xenova/transformers';
import onnx from 'onnxruntime-node';
import { cosine } from '../vectors.ts';
import type { ModelFiles } from './files.ts';
import type { Embedding, EmbedPurpose, EmbedRequest } from './messages.ts';

type ModelConventions = { pooling: 'mean' | 'cls' } & Record<EmbedPurpose, string>;

const SEARCH_PREFIX = 'Represent this sentence for searching relevant passages: ';

/** How each family was trained to be called, by its name. */
const CONVENTIONS_BY_FAMILY: [RegExp, ModelConventions][] = [
  [/\be5-/i, { pooling: 'mean', query: 'query: ', entry: 'passage: ' }],
  [/\bbge-.*-en\b|arctic-embed|mxbai-embed/i, { pooling: 'cls', query: SEARCH_PREFIX, entry: '' }],
  [/\bbge-/i, { pooling: 'cls', query: '', entry: '' }],
];
const DEFAULT_CONVENTIONS: ModelConventions = { pooling: 'mean', query: '', entry: '' };

const UNRELATED_SENTENCES = [
  'The build fails when the cache is stale.',
  'Soak the beans overnight.',
  'Quarterly revenue rose in every region.',
  'She plays the cello on Sundays.',
  'Glaciers carve deep valleys.',
];

const NON_LATIN_SCRIPTS = [
  'Han',
  'Hiragana Katakana',
  'Hangul',
  'Cyrillic',
  'Arabic',
  'Hebrew',
  'Greek',
  'Thai',
  'Devanagari',
];
/** An English vocabulary has a few hundred tokens of another script at most: enough to spell, not to understand. */
const MIN_TOKENS_PER_SCRIPT = 1_000;
/** More than any of these models attends to. */
const MAX_CHARS = 4_000;

export async function loadModel({ name, folder, weights }: ModelFiles) {
  env.allowRemoteModels = false;
  env.useFSCache = false;
  env.localModelPath = dirname(folder);
  const tokenizer = await AutoTokenizer.from_pretrained(basename(folder));
  const config = await AutoConfig.from_pretrained(basename(folder));
  const bytes = await readFile(weights);
  // The session is made here because the library's own would take every core from the tasks.
  const intraOpNumThreads = Math.min(4, Math.ceil(availableParallelism() / 2));
  const session = await onnx.InferenceSession.create(bytes, { intraOpNumThreads });
  const model = new PreTrainedModel(config, session);
  const extract = new FeatureExtractionPipeline({ task: 'feature-extraction', model, tokenizer });
  const conventions = CONVENTIONS_BY_FAMILY.find(([family]) => family.test(basename(name)))?.[1] ?? DEFAULT_CONVENTIONS;
  const id = createHash('sha256').update(bytes).update(JSON.stringify(conventions)).digest('hex').slice(0, 16);

  /** One text at a time: in a batch, a quantised model's vectors depend on the other texts. */
  async function vectorOf(text: string, purpose: EmbedPurpose) {
    const input = conventions[purpose] + text.slice(0, MAX_CHARS);
    const { data } = await extract(input, { pooling: conventions.pooling, normalize: true });
    return Float32Array.from(data, Number);
  }

  const probes: Float32Array[] = [];
  for (const text of UNRELATED_SENTENCES) probes.push(await vectorOf(text, 'entry'));
  const cosines = probes.flatMap((a, at) => probes.slice(at + 1).map((b) => cosine(a, b)));
  const baseline = cosines.reduce((sum, value) => sum + value) / cosines.length;
  const scriptCoverageOf = scriptCoverageFor(tokenizer.model.vocab);

  async function embed({ texts, purpose }: EmbedRequest): Promise<Embedding[]> {
    const embeddings: Embedding[] = [];
    for (const text of texts) {
      const legibility = scriptCoverageOf(text);
      const vector = legibility > 0 ? await vectorOf(text, purpose) : new Float32Array(probes[0]?.length ?? 0);
      embeddings.push({ model: id, vector, baseline, legibility });
    }
    return embeddings;
  }
  return { id, embed };
}

function scriptCoverageFor(vocabulary: string[]): (text: string) => number {
  const letters = (names: string) => names.replace(/(\w+) ?/g, '\\p{sc=$1}');
  const known = ['Latin', ...NON_LATIN_SCRIPTS].filter((names) => {
    const script = new RegExp(`[${letters(names)}]`, 'u');
    return vocabulary.filter((token) => script.test(token)).length >= MIN_TOKENS_PER_SCRIPT;
  });
  const readable = new RegExp(`[${letters(known.join(' '))}]+`, 'gu');
  // A Latin word counts for about as much as two characters of Chinese, not for its length.
  return (text) => {
    const read = 2 * (text.match(readable)?.length ?? 0);
    const unread = text.replace(readable, '').match(/\p{L}/gu)?.length ?? 0;
    return read > unread ? read / (read + unread) : 0;
  };
}
