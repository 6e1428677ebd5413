package bot

import (
	"context"
	"slices"
	"strings"
)

// Check is the result of one test of the Slack setup. Problem is empty if it passed.
type Check struct {
	Name, Problem, Remedy string
	// Warning marks a problem that the bot can run with.
	Warning bool
}

// Check tests the tokens, the scopes and the bot's place in each channel. It posts nothing.
func (c *Client) Check(ctx context.Context, channels []string) []Check {
	self, err := c.identity(ctx)
	if err != nil {
		return []Check{failedCheck("Slack bot token", err,
			"Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page.")}
	}
	checks := []Check{{Name: "Slack bot token"}, c.checkTransport(ctx)}
	checks = append(checks, checkScopes(self.Header.Get("X-OAuth-Scopes"))...)
	for _, channel := range channels {
		checks = append(checks, c.checkChannel(ctx, channel, self.User))
	}
	return checks
}

// failedCheck gives remedy only if Slack itself said no.
func failedCheck(name string, err error, remedy string) Check {
	if failure := failureOf(err); !refused(failure) || strings.HasPrefix(failure.Code, "HTTP") {
		remedy = "Check slack.apiURL, the network and HTTPS_PROXY, then try again."
	}
	return Check{Name: name, Problem: err.Error(), Remedy: remedy}
}

func (c *Client) checkTransport(ctx context.Context) Check {
	switch {
	case c.options.AppToken != "":
		const name = "Slack app token (Socket Mode)"
		if _, err := c.socketURL(ctx); err != nil {
			return failedCheck(name, err,
				"Switch Socket Mode on, and set SLACK_APP_TOKEN to an app-level token (xapp-…) with the scope connections:write, from the app's Basic Information page.")
		}
		return Check{Name: name}
	case c.options.SigningSecret != "":
		return Check{Name: "Slack signing secret is set (only a request from Slack can prove it right)"}
	}
	return Check{
		Name: "Slack commands and buttons", Warning: true,
		Problem: "neither an app token nor a signing secret is set, so alerts are posted but commands and buttons do nothing",
		Remedy:  "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP.",
	}
}

func (c *Client) socketURL(ctx context.Context) (url string, err error) {
	err = c.call(ctx, openConnection, "", func() (err error) {
		_, url, err = c.api().StartSocketModeContext(ctx)
		return err
	})
	return url, err
}

func checkScopes(header string) []Check {
	const name = "Slack scopes"
	if header == "" {
		return []Check{{Name: name, Warning: true, Problem: "Slack did not list the token's scopes",
			Remedy: "Compare the app's OAuth & Permissions page with: " + strings.Join(Scopes(), ", ") + "."}}
	}
	granted := strings.Fields(strings.ReplaceAll(header, ",", " "))
	var checks []Check
	for _, scope := range scopes {
		if !slices.Contains(granted, scope.name) {
			checks = append(checks, Check{
				Name: "Slack scope " + scope.name, Warning: !scope.required,
				Problem: "not granted, so " + scope.without,
				Remedy:  "Add " + scope.name + " on the app's OAuth & Permissions page, then reinstall the app.",
			})
		}
	}
	if checks == nil {
		return []Check{{Name: name}}
	}
	return checks
}

func (c *Client) checkChannel(ctx context.Context, channel, botName string) Check {
	name := "Slack channel " + channel
	invite := "type /invite @" + botName + " in the channel."
	unreachable := func(err error) Check {
		if failureOf(err).Code == "missing_scope" {
			return Check{Name: name, Warning: true, Problem: "cannot be checked without the scopes channels:read and groups:read",
				Remedy: "Grant them, or make sure of it yourself: " + invite}
		}
		return failedCheck(name, err, "Check its name or ID. If it is private, "+invite)
	}
	id, err := c.channelID(ctx, channel)
	if err != nil {
		return unreachable(err)
	}
	info, err := c.channel(ctx, id)
	switch {
	case err != nil:
		return unreachable(err)
	case info.IsArchived:
		return Check{Name: name, Problem: "it is archived", Remedy: "Unarchive it, or name another channel in the configuration."}
	case !info.IsMember:
		return Check{Name: name, Problem: "the bot is not a member", Remedy: "To let it in, " + invite}
	}
	return Check{Name: name}
}
