/** Turns an MCP tool's result into an observation: its text, its structured content and its images. */
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import type { Image } from '../../../../protocol/image.ts';
import { quoteIntegers } from '../../../../protocol/integers.ts';
import { isObject, isSameJson, parseJson } from '../../../../protocol/json.ts';
import { failed, succeeded, type ToolResult } from '../../../../protocol/steps.ts';
import { messageOf } from '../../../../protocol/text.ts';
import { type ImageFormat, imageFormatOf } from '../../attachments/content.ts';
import type { CallContext } from '../tool.ts';

const MAX_IMAGES = 8;
/** Shorter base64 could be an ordinary word of the structured content, and costs nothing to keep. */
const MIN_OMITTED_CHARS = 64;

interface Binary {
  base64: string;
  label: string;
}

/** The block as text, or else its bytes. */
function readBlock(block: ContentBlock): string | Binary {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`;
  if (block.type !== 'resource') return { base64: block.data, label: `${block.mimeType} content` };
  const { resource } = block;
  return 'text' in resource ? resource.text : { base64: resource.blob, label: `binary content of ${resource.uri}` };
}

/** The image's format, or the note that takes its place. */
function formatOrNote(bytes: Buffer, { label }: Binary, hasRoom: boolean): ImageFormat | string {
  try {
    const format = imageFormatOf(bytes, label);
    if (!format) return `[${label}, not shown]`;
    return hasRoom ? format : `[${label}, not shown: a result shows at most ${MAX_IMAGES} images]`;
  } catch (error) {
    return `[Not shown: ${messageOf(error)}]`;
  }
}

/** Servers repeat structured content as text for older clients. A plain value or a list is wrapped under one key. */
function repeats(text: string, structured: unknown): boolean {
  const values = isObject(structured) ? Object.values(structured) : [];
  const unwrapped = values.length === 1 ? values : [];
  const parsed = parseJson(quoteIntegers(text));
  return [structured, ...unwrapped, ...[structured, ...unwrapped].flat()].some(
    (value) => value === text || (parsed !== undefined && isSameJson(value, parsed)),
  );
}

/** Some servers repeat an image's base64 there, which would fill the model's context. */
function withoutBinaries(structured: unknown, binaries: Binary[]): unknown {
  const omitted = new Set(binaries.map(({ base64 }) => base64).filter(({ length }) => length >= MIN_OMITTED_CHARS));
  if (omitted.size === 0) return structured;
  return JSON.parse(JSON.stringify(structured), (_, value) => (omitted.has(value) ? '[base64, left out]' : value));
}

export async function fromMcpResult(
  { content, structuredContent = null, isError }: CallToolResult,
  name: string,
  { storeContent }: Pick<CallContext, 'storeContent'>,
): Promise<ToolResult> {
  const parts = content.map(readBlock);
  const images: Image[] = [];
  const lines: string[] = [];
  for (const part of parts) {
    if (typeof part === 'string') {
      if (isError || structuredContent === null || !repeats(part, structuredContent)) lines.push(part);
      continue;
    }
    const bytes = Buffer.from(part.base64, 'base64');
    const format = formatOrNote(bytes, part, images.length < MAX_IMAGES);
    if (typeof format === 'string') {
      lines.push(format);
      continue;
    }
    images.push({ hash: await storeContent(bytes), name, ...format });
    lines.push(`[image ${images.length}: ${format.width}×${format.height} pixels]`);
  }
  const text = lines.join('\n');
  const binaries = parts.filter((part) => typeof part !== 'string');
  const structured = withoutBinaries(structuredContent, binaries);
  const shown = images.length > 0 && { images };
  if (isError) return { ...failed(text || 'The tool reported an error.', structured), ...shown };
  if (structured === null) return { ...succeeded(text), ...shown };
  return { ...succeeded(text.trim() ? { text, structured_content: structured } : structured), ...shown };
}
