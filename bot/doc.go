// Package bot is all that faces Slack.
//
// A [Client] renders alerts, summaries and digests and posts them, one attempt
// at a time: its caller decides when to try again. A [Bot] receives commands,
// mentions, clicks and forms, over Socket Mode or signed HTTP, checks access and
// hands them to a [Backend]. Buttons and forms carry all that is needed to serve
// them, so any replica can.
//
// Text from a cluster or a user only ever goes into plain_text or rich_text,
// where Slack interprets nothing.
package bot
