/** The fixed limits on everything that a user or a model can make large. */
export const BOUNDS = {
  idBytes: 200,
  nameBytes: 36,
  goalBytes: 1024 * 1024,
  inputBytes: 8 * 1024 * 1024,
  answerBytes: 8 * 1024 * 1024,
  /** A longer tool result is cut, with a marker. */
  toolResultChars: 200_000,
  errorChars: 8_000,
  nesting: 100,
  forEachItems: 10_000,
  blackboardValueBytes: 1024 * 1024,
  workspaceFiles: 200_000,
  workspaceBytes: 2 * 1024 * 1024 * 1024,
  workspaceFileBytes: 200 * 1024 * 1024,
} as const;
