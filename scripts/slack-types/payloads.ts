import type { HomeView, KnownBlock, MessageMetadata, ModalView } from "@slack/types";

// Slack's types let a view hold any object with a type. Here its blocks must be known ones.
type Known<V> = Omit<V, "blocks"> & { blocks: KnownBlock[] };

// Payload holds the arguments of a call that Slack has types for.
export interface Payload {
  blocks?: KnownBlock[];
  metadata?: MessageMetadata;
  view?: Known<ModalView> | Known<HomeView>;
}

// The check must be able to fail: tsc reports each of these that it accepts.
export const wrong: Payload[] = [
  // @ts-expect-error: no such block
  { blocks: [{ type: "paragraph" }] },
  // @ts-expect-error: a header takes no mrkdwn
  { blocks: [{ type: "header", text: { type: "mrkdwn", text: "a" } }] },
  // @ts-expect-error: plain text has no such field
  { blocks: [{ type: "section", text: { type: "plain_text", text: "a", colour: "red" } }] },
  // @ts-expect-error: a button needs its text
  { view: { type: "home", blocks: [{ type: "actions", elements: [{ type: "button" }] }] } },
  // @ts-expect-error: a modal needs its title
  { view: { type: "modal", blocks: [] } },
];
