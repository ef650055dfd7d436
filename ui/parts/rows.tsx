import { type KeyboardEvent, type ReactNode, useEffect, useId, useLayoutEffect, useRef, useState } from "react";

const ROW = 32;
const MOST_SHOWN = 16;
const MARGIN = 8;

interface Props<T> {
  label: string;
  items: readonly T[];
  /** The position of the chosen item, or -1. */
  chosen: number;
  /** New rows are scrolled into view, for as long as the reader stays at the end. */
  follow?: boolean;
  onChoose(item: T, byKey: boolean): void;
  children(item: T): ReactNode;
}

/** A list of any length. Only the rows in view are in the page, and the arrow keys move through all of them. */
export function Rows<T>({ label, items, chosen, follow, onChoose, children }: Props<T>): ReactNode {
  const [top, setTop] = useState(0);
  const box = useRef<HTMLDivElement>(null);
  const id = useId();
  useEffect(() => {
    const view = box.current;
    if (view && chosen >= 0)
      view.scrollTop = Math.max(Math.min(view.scrollTop, chosen * ROW), (chosen + 1) * ROW - view.clientHeight);
  }, [chosen]);

  const atEnd = useRef(true);
  const { length } = items;
  useLayoutEffect(() => {
    if (follow && atEnd.current && chosen < 0) box.current?.scrollTo(0, length * ROW);
  }, [follow, chosen, length]);
  const scrolled = ({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void => {
    // More rows may have come since it was last put at the end, so only a move upwards leaves it.
    atEnd.current = scrollHeight - scrollTop - clientHeight < ROW || (atEnd.current && scrollTop >= top);
    setTop(scrollTop);
  };

  const move = (event: KeyboardEvent): void => {
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: MOST_SHOWN,
      PageUp: -MOST_SHOWN,
      End: Infinity,
      Home: -Infinity,
    }[event.key];
    const item = step && items[Math.max(0, Math.min(items.length - 1, chosen + step))];
    if (!item) return;
    event.preventDefault();
    onChoose(item, true);
  };
  const first = Math.max(0, Math.min(Math.floor(top / ROW), items.length - MOST_SHOWN) - MARGIN);
  const shown = items
    .slice(first, first + MOST_SHOWN + 2 * MARGIN)
    .map((item, offset) => ({ item, position: first + offset }));
  return (
    <div
      ref={box}
      className="rows"
      role="listbox"
      tabIndex={0}
      aria-label={label}
      aria-activedescendant={chosen >= first && chosen < first + shown.length ? `${id}-${chosen}` : undefined}
      style={{ maxHeight: MOST_SHOWN * ROW }}
      onScroll={({ currentTarget }) => scrolled(currentTarget)}
      onKeyDown={move}
    >
      <div style={{ height: items.length * ROW, paddingTop: first * ROW }}>
        {shown.map(({ item, position }) => (
          // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list has the focus, and takes the keys
          <div
            key={position}
            id={`${id}-${position}`}
            role="option"
            aria-selected={position === chosen}
            aria-posinset={position + 1}
            aria-setsize={items.length}
            style={{ height: ROW }}
            onClick={() => onChoose(item, false)}
          >
            {children(item)}
          </div>
        ))}
      </div>
    </div>
  );
}
