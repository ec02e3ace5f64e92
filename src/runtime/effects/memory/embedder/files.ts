/** Finds a model's files: in the folder that the user named, or in the user's cache, downloading them once. */
import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import envPaths from 'env-paths';
import { messageOf } from '../../../../protocol/text.ts';

const CONFIG_FILES = ['config.json', 'tokenizer_config.json', 'tokenizer.json'];
/** In order of preference. The second is how Sentence Transformers names 8-bit weights, which run on any processor. */
const WEIGHT_FILES = [
  'onnx/model_quantized.onnx',
  'onnx/model_quint8_avx2.onnx',
  'onnx/model.onnx',
  'model_quantized.onnx',
  'model.onnx',
];
const HUB_NAME = /^\w[\w.-]*\/\w[\w.-]*$/;

const CONNECT_TIMEOUT_MS = 4_000;
const IDLE_TIMEOUT_SECONDS = 20;
const MAX_IDLE_TIMEOUT_SECONDS = 3_600;
const REPORT_EVERY_MS = 1_000;

export interface ModelFiles {
  name: string;
  folder: string;
  weights: string;
}

type ReportProgress = (text: string) => void;

export async function locateModel(name: string, report: ReportProgress): Promise<ModelFiles> {
  const fromHub = HUB_NAME.test(name) && !existsSync(name);
  const folder = fromHub ? join(cacheFolder(), name) : resolve(name);
  const has = (file: string) => existsSync(join(folder, file));
  if (fromHub) {
    for (const file of CONFIG_FILES) {
      if (has(file) || (await download(name, file, folder, report))) continue;
      throw new Error(`the hub has no ${file} for it`);
    }
    for (const file of WEIGHT_FILES) if (!WEIGHT_FILES.some(has)) await download(name, file, folder, report);
    if (!WEIGHT_FILES.some(has)) throw new Error('the hub has no ONNX weights for it');
  }
  if (!existsSync(folder)) throw new Error(`there is no folder ${folder}, and a hub name is written owner/model`);
  const weights = WEIGHT_FILES.find(has);
  const missing = CONFIG_FILES.find((file) => !has(file));
  if (missing || !weights) throw new Error(`${folder} has no ${missing ?? 'onnx/model.onnx'}`);
  return { name, folder, weights: join(folder, weights) };
}

/** The hub's own clients lay out their cache differently, so where it is named, a folder inside it is used. */
function cacheFolder(): string {
  const named = process.env.HF_HUB_CACHE || process.env.HF_HOME;
  return named ? resolve(named, 'loopwright') : join(envPaths('loopwright', { suffix: '' }).cache, 'models');
}

/** Whether the hub has the file. It appears whole or not at all, whoever else is downloading it. */
async function download(name: string, file: string, folder: string, report: ReportProgress): Promise<boolean> {
  const response = await fetchFromHub(`${name}/resolve/main/${file}`);
  if (response.status === 404) return false;
  if (!response.ok || !response.body) throw new Error(`the hub answered ${response.status} for ${file}`);
  const total = Number(response.headers.get('content-length'));
  const megabytes = (bytes: number) => (bytes / 1e6).toFixed(1);
  const reportBytes = (bytes: number) =>
    report(`Downloading ${name}: ${megabytes(bytes)}${total ? ` of ${megabytes(total)}` : ''} MB`);

  async function* withProgress(chunks: AsyncIterable<Uint8Array>) {
    let [received, reportAt] = [0, 0];
    for await (const chunk of chunks) {
      received += chunk.length;
      if (Date.now() >= reportAt) {
        reportBytes(received);
        reportAt = Date.now() + REPORT_EVERY_MS;
      }
      yield chunk;
    }
    reportBytes(received);
  }

  const path = join(folder, file);
  const partial = `${path}.${process.pid}.part`;
  await mkdir(dirname(path), { recursive: true });
  await removeAbandonedDownloads(dirname(path));
  try {
    await pipeline(
      WEIGHT_FILES.includes(file) ? withProgress(response.body) : response.body,
      createWriteStream(partial),
    );
    await rename(partial, path);
  } catch (error) {
    throw new Error(`the download of ${file} failed (${messageOf(error)})`);
  } finally {
    await rm(partial, { force: true });
  }
  return true;
}

/** Deletes what is left of downloads whose process was ended. */
async function removeAbandonedDownloads(folder: string): Promise<void> {
  for (const name of (await readdir(folder)).filter((some) => some.endsWith('.part'))) {
    const found = await stat(join(folder, name)).catch(() => undefined);
    const isSilent = found && Date.now() - found.mtimeMs > 1000 * MAX_IDLE_TIMEOUT_SECONDS;
    if (isSilent) await rm(join(folder, name), { force: true });
  }
}

/** Honours the variables that the hub's own clients read, and the usual ones for a proxy. */
async function fetchFromHub(path: string) {
  const { HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE = '', HF_HUB_DOWNLOAD_TIMEOUT } = process.env;
  if (/^(1|true|yes|on)$/i.test(HF_HUB_OFFLINE)) throw new Error('it is not cached, and HF_HUB_OFFLINE is set');
  const hub = (HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const seconds = Number(HF_HUB_DOWNLOAD_TIMEOUT);
  const silenceMs = Math.ceil(
    1000 * (seconds > 0 ? Math.min(seconds, MAX_IDLE_TIMEOUT_SECONDS) : IDLE_TIMEOUT_SECONDS),
  );
  const limits = { connect: { timeout: CONNECT_TIMEOUT_MS }, headersTimeout: silenceMs, bodyTimeout: silenceMs };
  try {
    const headers: Record<string, string> = HF_TOKEN ? { authorization: `Bearer ${HF_TOKEN}` } : {};
    return await fetch(`${hub}/${path}`, { headers, dispatcher: new EnvHttpProxyAgent(limits) });
  } catch (error) {
    throw new Error(
      `the hub cannot be reached (${messageOf(error instanceof Error ? (error.cause ?? error) : error)})`,
    );
  }
}
