/** Reports from pytest. */
import type { Reporter } from './reporter.ts';

/** Gives each run a file of its own, and none to a run that a test starts. */
const PLUGIN = `
import os, time, pytest

@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    path = getattr(config.option, 'xmlpath', None)
    if path and path == os.environ.get('LOOP_REPORTS', '') + '/pytest':
        is_nested = 'PYTEST_CURRENT_TEST' in os.environ
        config.option.xmlpath = None if is_nested else '%s-%d-%f' % (path, os.getpid(), time.time())
`;

export const pytest: Reporter = {
  // Installed, and not named by -p, so that a command which sets PYTHONPATH only goes without it.
  files: {
    'python/loopwright_report.py': PLUGIN,
    'python/loopwright_report-1.dist-info/METADATA': 'Metadata-Version: 2.1\nName: loopwright-report\nVersion: 1\n',
    'python/loopwright_report-1.dist-info/entry_points.txt': '[pytest11]\nloopwright_report = loopwright_report\n',
  },
  prelude: () =>
    [
      `export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --continue-on-collection-errors --junitxml='$LOOP_REPORTS/pytest'"`,
      `export PYTHONPATH="\${PYTHONPATH:+$PYTHONPATH:}$LOOP_REPORTS/../python"`,
    ].join('; '),
  // pytest then stops before it would write a report.
  parse: (output, pass) =>
    !pass && /^ImportError while loading conftest '/m.test(output)
      ? [{ name: 'conftest.py', status: 'failed', isFile: true }]
      : undefined,
};
