/** Files share a process, so each undoes what it changed through `vi`. */
import { afterAll, vi } from 'vitest';

afterAll(() => void vi.useRealTimers().restoreAllMocks().unstubAllEnvs().unstubAllGlobals());
