import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** This is longer than a double click, and than it takes to notice that the page has changed. */
const PAUSE_MS = 700;
/** Scrolling rounds to whole pixels, so a button that stays in place can seem to move by less than this. */
const SLACK_PX = 3;

interface SteadyButtonProps {
  class?: string;
  busy: boolean;
  onPress(): void;
  children: ComponentChildren;
}

/**
 * A button for what cannot be taken back. It ignores clicks and taps for a moment after it has appeared or moved, and
 * the second click of any double click, because those were meant for whatever was in its place before.
 */
export function SteadyButton({ busy, onPress, ...rest }: SteadyButtonProps): VNode {
  const button = useRef<HTMLButtonElement>(null);
  const [moves, setMoves] = useState(0);
  const [restedAfter, setRestedAfter] = useState<number>();
  const isSteady = restedAfter === moves;

  const place = useRef<DOMRect>(undefined);
  function measure(): DOMRect | undefined {
    place.current = button.current?.getBoundingClientRect();
    return place.current;
  }
  // A move counts only if the page made it. A person who scrolls knows where things are going.
  useEffect(() => {
    addEventListener("scroll", measure);
    return () => removeEventListener("scroll", measure);
  }, []);
  useLayoutEffect(() => {
    // The page may still scroll in its own effects, which run after this one.
    queueMicrotask(() => {
      const [before, now] = [place.current, measure()];
      if (!before || !now || now.bottom < 0 || now.top > innerHeight) return;
      if (Math.hypot(now.top - before.top, now.left - before.left) > SLACK_PX) setMoves((count) => count + 1);
    });
  });
  useEffect(() => {
    const timer = setTimeout(() => setRestedAfter(moves), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [moves]);

  // `detail` counts the clicks. It is 0 for the keyboard, whose focus stays with a button wherever that moves.
  const onClick = ({ detail }: MouseEvent): void => {
    if (detail === 0 || (detail === 1 && isSteady)) onPress();
  };
  return <button {...rest} ref={button} type="button" aria-disabled={busy || !isSteady} onClick={onClick} />;
}
