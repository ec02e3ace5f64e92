/** The fixed limits on everything that a user or a model can make large. */
export const BOUNDS = {
  idBytes: 200,
  nameBytes: 36,
  goalBytes: 1024 * 1024,
  inputBytes: 8 * 1024 * 1024,
  contextBytes: 64 * 1024,
  labels: 32,
  /** How much of a goal, and of an answer, `list --search` looks at. */
  searchedChars: 2000,
  /** Past that, it looks at each new word of a goal, until they come to this much. */
  searchedWordsChars: 30_000,
  answerBytes: 8 * 1024 * 1024,
  /** A longer tool result is cut, with a marker. */
  toolResultChars: 200_000,
  attachments: 20,
  /** The vendors refuse larger images. */
  imageBytes: 5 * 1024 * 1024,
  imageSidePixels: 8000,
  pdfBytes: 32 * 1024 * 1024,
  /** Of a text file, or of the text in a PDF. */
  documentBytes: 4 * 1024 * 1024,
  errorChars: 8_000,
  nesting: 100,
  attempts: 32,
  /** Signals that have come before their waits. */
  earlySignals: 100,
  forEachItems: 10_000,
  blackboardValueBytes: 1024 * 1024,
  /** For one command, with all that it starts. */
  commandProcesses: 1000,
  commandOutputBytes: 1024 * 1024 * 1024,
  workspaceFiles: 200_000,
  workspaceBytes: 2 * 1024 * 1024 * 1024,
  workspaceFileBytes: 200 * 1024 * 1024,
} as const;
