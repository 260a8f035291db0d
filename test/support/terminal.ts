import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { join as quote } from "shlex";
import { expect, onTestFinished } from "vitest";
import { duetArgs } from "./cli.js";
import { tempDir } from "./files.js";
import { cleanEnv, type RunOptions } from "./processes.js";

/** Runs the built command in a real terminal, tmux's, and reads what a person would see there. */
export function inTerminal(args: string[], { cwd = tempDir(), env }: RunOptions = {}) {
  const socket = join(tempDir(), "tmux");
  const tmux = (...words: string[]) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...words], {
      cwd,
      env: cleanEnv({ LANG: "C.UTF-8", ...env }),
      encoding: "utf8",
    });
  // The shell outlives Ctrl-C, to report the exit status and keep the screen.
  const script = `trap : INT; ${quote([process.execPath, ...duetArgs, ...args])}; echo "[exit $?]"; exec cat`;
  tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", script);
  onTestFinished(() => void tmux("kill-server"));

  /** With what has scrolled off the top. */
  const screen = () => tmux("capture-pane", "-p", "-J", "-S", "-").replace(/ +$/gm, "").trimEnd();
  const shows = (pattern: RegExp) => expect.poll(screen, { interval: 100 }).toMatch(pattern);
  return {
    screen,
    shows,
    press: (key: string) => void tmux("send-keys", key),
    /** Waits for an empty prompt after the question, then types a line. */
    async answer(question: RegExp, text: string) {
      await shows(new RegExp(`${question.source}[^>]*\\n>$`));
      tmux("send-keys", "-l", `${text}\r`);
    },
    async exited() {
      await shows(/\[exit \d+\]/);
      return Number(/\[exit (\d+)\]/.exec(screen())?.[1]);
    },
  };
}
