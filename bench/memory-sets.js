/** The public sets on which memory search is measured. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const TOP = 10;

const read = (folder, file) => readFileSync(join(folder, file), 'utf8');
const readLines = (folder, file) => read(folder, file).trim().split('\n').map(JSON.parse);
export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Each set is some stores: `{passages: [{id, text}], queries: [{text, score(ids)}]}`. */
export function locomo(folder) {
  return JSON.parse(read(folder, 'locomo/first5.json')).map(({ conversation, qa }) => ({
    passages: Object.entries(conversation)
      .flatMap(([key, turns]) => (/^session_\d+$/.test(key) ? turns : []))
      .map(({ dia_id, speaker, text }) => ({ id: dia_id, text: `${speaker}: ${text}` })),
    queries: qa
      .filter(({ category, evidence }) => category <= 4 && evidence.length > 0)
      .map(({ question, evidence }) => ({
        text: question,
        score: (ids) => mean(evidence.map((id) => Number(ids.includes(id)))),
      })),
  }));
}

export function capRetrieval(folder) {
  const dcg = (gains) => gains.slice(0, TOP).reduce((sum, gain, rank) => sum + gain / Math.log2(rank + 2), 0);
  const queries = readLines(folder, 'capretrieval/queries.jsonl')
    .filter(({ positives }) => positives.length > 0)
    .map(({ query, positives }) => {
      const gains = new Map(positives.map(({ id, score }) => [id, score]));
      const ideal = dcg([...gains.values()].sort((a, b) => b - a));
      return { text: query, score: (ids) => dcg(ids.map((id) => gains.get(id) ?? 0)) / ideal };
    });
  return [{ passages: readLines(folder, 'capretrieval/candidates.jsonl'), queries }];
}
