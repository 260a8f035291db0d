import { onTestFinished, vi } from "vitest";

/** Gives a function that moves `Date.now` forward in this process, until the test ends. Timers keep their pace. */
export function useClock() {
  const real = Date.now;
  let ahead = 0;
  const now = vi.spyOn(Date, "now").mockImplementation(() => real() + ahead);
  onTestFinished(() => now.mockRestore());
  return (ms: number) => {
    ahead += ms;
  };
}
