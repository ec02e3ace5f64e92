/** Fails unless report.md has each section, keeps to its length, and gives only times that the notes give. */
import { existsSync, readFileSync } from 'node:fs';

const SECTIONS = ['Summary', 'Impact', 'Timeline', 'Cause', 'Actions'];
const MAX_WORDS = 600;

function problemsOf(report, notes) {
  const words = report.split(/\s+/).filter(Boolean).length;
  const missing = SECTIONS.filter((section) => !new RegExp(`^## ${section}\\s*$`, 'm').test(report));
  const invented = (report.match(/\b\d\d:\d\d\b/g) ?? []).filter((time) => !notes.includes(time));
  return [
    ...missing.map((section) => `report.md has no heading "## ${section}"`),
    ...invented.map((time) => `report.md gives the time ${time}, which is not in notes.md`),
    ...(words > MAX_WORDS ? [`report.md has ${words} words, and the limit is ${MAX_WORDS}`] : []),
  ];
}

const problems = existsSync('report.md')
  ? problemsOf(readFileSync('report.md', 'utf8'), readFileSync('notes.md', 'utf8'))
  : ['there is no report.md'];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
