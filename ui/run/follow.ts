import { useEffect, useState } from "react";
import type { DeltaEvent, RunEvent } from "../../src/events/event.js";
import type { Line } from "../../src/events/outline.js";
import { asRefusal, readStream, request, url } from "../api.js";
import { type Marks, marksOf } from "./marks.js";
import { isEnd, Story } from "./story.js";

/** A run as the page shows it. `lines` and `marks` are replaced when its story has grown. */
export interface Followed {
  readonly story: Story;
  readonly lines: readonly Line[];
  readonly marks: Marks;
  readonly connected: boolean;
}

const LOOK_AGAIN = 1000;
const SHORTEST_PAUSE = 40;
/** The page rests this many times as long as it took to lay the story out, so a long run leaves it most of its time. */
const REST = 8;

export function useFollowed(id: string): Followed {
  const [followed, setFollowed] = useState<Followed>(() => ({
    story: new Story(),
    lines: [],
    marks: new Map(),
    connected: true,
  }));
  useEffect(() => {
    const left = new AbortController();
    const follower = new Follower(id);
    let timer: number | undefined;
    let pause = SHORTEST_PAUSE;
    let laidOut: Pick<Followed, "lines" | "marks"> = { lines: [], marks: new Map() };
    const publish = (): void => {
      const began = performance.now();
      const { story, connected } = follower;
      if (follower.grown) {
        const lines = story.outline.lines();
        laidOut = { lines, marks: marksOf(story, lines) };
      }
      follower.grown = false;
      setFollowed({ story, connected, ...laidOut });
      pause = SHORTEST_PAUSE + REST * (performance.now() - began);
      timer = undefined;
    };
    void follower.follow(left.signal, (atOnce) => {
      if (atOnce) clearTimeout(timer);
      if (atOnce || timer === undefined) timer = window.setTimeout(publish, atOnce ? 0 : pause);
    });
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [id]);
  return followed;
}

/** Reads a run's events, and rejoins their stream where it broke. */
class Follower {
  story = new Story();
  connected = true;
  /** More than a reply's text has come. */
  grown = false;

  constructor(private readonly id: string) {}

  async follow(left: AbortSignal, changed: (atOnce?: boolean) => void): Promise<void> {
    const connect = (connected: boolean): void => {
      if (connected !== this.connected) changed();
      this.connected = connected;
    };
    while (!left.aborted) {
      try {
        const after = this.story.last?.seq;
        const path = url`v1/runs/${this.id}/events` + (after === undefined ? "" : `?after=${after}`);
        const response = await request(path, undefined, left);
        this.story.drafts.clear();
        connect(true);
        for await (const events of readStream<RunEvent | DeltaEvent>(response)) {
          for (const event of events) this.#add(event);
          changed();
        }
        const { last } = this.story;
        if (this.grown) changed(true);
        // A failed run has ended only until someone retries it.
        if (last && isEnd(last) && last.type !== "run.failed") return;
        connect(response.status === 204 || last?.type === "run.failed");
      } catch (thrown) {
        if (left.aborted || /^(unknown_run|erased|forbidden|unauthenticated)$/.test(asRefusal(thrown).code)) return;
        connect(false);
      }
      do await new Promise((resolve) => setTimeout(resolve, LOOK_AGAIN));
      while (document.hidden && !left.aborted);
    }
  }

  #add(event: RunEvent | DeltaEvent): void {
    // The page shows one generation of an endless run.
    if (event.type === "run.started") this.story = new Story();
    this.story.add(event);
    this.grown ||= event.type !== "model.delta";
  }
}
