/** Turns the table of commands into a parser, and calls the command that the arguments name. */
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { COMMANDS } from './commands.ts';
import { COMMON, type Declaration, type Flag } from './declaration.ts';
import { EXIT } from './exit.ts';
import { stderr, stdout } from './terminal/streams.ts';
import { printable } from './terminal/text.ts';

const FOOTER = `
Start with \`loopwright demo\`. \`loopwright help COMMAND\` lists a command's options.
Exit codes: 0 succeeded, 1 failed, cancelled or refused, 2 a wrong call or file, 3 incomplete, 4 waiting.`;

function addFlags(command: Command, flags: Flag[], heading?: string): void {
  for (const [syntax, help, traits] of flags) {
    const option = new Option(syntax, help);
    if (traits?.repeats) option.argParser((value: string, earlier: string[] = []) => [...earlier, value]);
    command.addOption(heading ? option.helpGroup(heading) : option);
  }
}

export async function runProgram(argv: string[]): Promise<number> {
  let code: number = EXIT.ok;

  function declare(parent: Command, { usage, summary, flags = [], load, commands = [] }: Declaration): void {
    const command = parent.command(usage).description(summary);
    addFlags(command, flags);
    addFlags(command, COMMON, 'Common options:');
    for (const child of commands) declare(command, child);
    if (!load) return;
    command.action(async () => {
      const named = command.registeredArguments.map((argument, index) => [argument.name(), command.args[index]]);
      code = await (await load())({ ...command.optsWithGlobals(), ...Object.fromEntries(named) });
    });
  }

  const { description, version } = createRequire(import.meta.url)('../../package.json');
  const program = new Command('loopwright')
    .description(description)
    .version(version)
    // Each command reads its own options, so that `--text --json` is a text.
    .enablePositionalOptions()
    .exitOverride()
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace('[options]', '').trim()}`,
    })
    .showHelpAfterError('Add --help to see how it is called.')
    .configureOutput({
      writeOut: stdout.write,
      writeErr: stderr.write,
      outputError: (text, say) => say(printable(text)),
    })
    .addHelpText('after', FOOTER);
  addFlags(program, COMMON, 'Common options:');
  for (const [heading, declarations] of Object.entries(COMMANDS)) {
    program.commandsGroup(`${heading}:`);
    for (const declaration of declarations) declare(program, declaration);
  }
  await program.parseAsync(argv, { from: 'user' });
  return code;
}
