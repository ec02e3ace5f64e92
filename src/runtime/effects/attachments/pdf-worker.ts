/** The thread that reads one PDF, and posts the text of its pages. */
import { parentPort, workerData } from 'node:worker_threads';
import { extractText, getDocumentProxy } from 'unpdf';

const { text } = await extractText(await getDocumentProxy(workerData, { verbosity: 0, isEvalSupported: false }));
parentPort?.postMessage(text);
