import { useLayoutEffect } from "preact/hooks";

const NEAR_END_PX = 80;

/**
 * Keeps the reader's place while the page changes. A request that they may be reading stays where it is on the screen.
 * Without one, the page's end stays in view as it grows, unless they have scrolled away from it.
 */
export function useSteadyScroll(): void {
  // The positions are read during rendering, before the new content changes them.
  const { scrollHeight, clientHeight } = document.documentElement;
  const wasAtEnd = scrollHeight - clientHeight - scrollY < NEAR_END_PX;
  const inView = [...document.querySelectorAll(".request:hover"), ...document.querySelectorAll(".request")]
    .map((card) => ({ card, was: card.getBoundingClientRect() }))
    .filter(({ was }) => was.bottom > 0 && was.top < clientHeight);

  useLayoutEffect(() => {
    const held = inView.find(({ card }) => card.isConnected);
    if (held) return scrollExactly(scrollY + held.card.getBoundingClientRect().top - held.was.top);
    removeRoom();
    if (wasAtEnd) scrollTo(0, document.documentElement.scrollHeight);
  });
  useLayoutEffect(() => removeRoom, []);
}

/** Scrolls to a position, and makes room below the content if the page is too short for that. */
function scrollExactly(top: number): void {
  const { style, scrollHeight, clientHeight } = document.documentElement;
  if (Math.abs(top - scrollY) < 1) return;
  if (top + clientHeight > scrollHeight) style.minHeight = `${top + clientHeight}px`;
  scrollTo(0, top);
}

function removeRoom(): void {
  document.documentElement.style.minHeight = "";
}
