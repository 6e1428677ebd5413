package bot

import (
	"context"
	"slices"
	"strings"

	"k8sdiag/internal/access"
)

type (
	// Access says who may do what. The zero value restricts nothing.
	Access = access.Policy
	// Permit lists the IDs of users and user groups. If it is empty, everybody may.
	Permit = access.Permit
	// ChannelAccess confines a channel, given by name or ID, to the namespaces that match path.Match patterns.
	ChannelAccess = access.Channel
)

const errNeedsChannel = refusal("Access is set channel by channel here, so nothing about the clusters is shown outside one. Ask in a channel.")

// identify works out what may be learned where a request came from, and refuses when it cannot tell.
func (b *Bot) identify(ctx context.Context, from origin) (Caller, error) {
	caller := Caller{User: from.User}
	if from.User == "" {
		return caller, refusal("Slack did not say who is asking.")
	}
	policy := b.access()
	if err := b.refuseOutsiders(ctx, from, policy.ExternalTeams); err != nil {
		return caller, err
	}
	if len(policy.Channels) == 0 {
		return caller, nil
	}
	outsideChannels := from.Channel == "" || strings.HasPrefix(from.Channel, "D") || strings.HasPrefix(from.ChannelName, "mpdm-")
	name := ""
	if byName := slices.ContainsFunc(policy.Channels, func(c ChannelAccess) bool {
		return c.Channel != access.OtherChannels && !channelIDForm.MatchString(c.Channel)
	}); byName && !outsideChannels {
		var err error
		if name, err = b.channelName(ctx, from); err != nil {
			b.client.log.Warn("cannot tell a channel's name, so access is denied", "channel", from.Channel, "error", err)
			return caller, refusal("I cannot tell which channel this is, and access depends on it (" + err.Error() + "). Invite me here, or try again.")
		}
	}
	var applied bool
	caller.Namespaces, applied = policy.AudienceFunc(func(listed string) bool {
		return !outsideChannels && (listed == from.Channel || name != "" && bareName(listed) == name)
	})
	if !applied && outsideChannels {
		return caller, errNeedsChannel
	}
	return caller, nil
}

func (b *Bot) channelName(ctx context.Context, from origin) (string, error) {
	// Slack may withhold a private channel's name behind this one.
	if from.ChannelName != "" && from.ChannelName != "privategroup" {
		return bareName(from.ChannelName), nil
	}
	return b.client.channelName(ctx, from.Channel)
}

func (x *exchange) maySilence(ctx context.Context) error {
	return x.may(ctx, x.access().Silence, "change silences", "access.silence")
}

func (x *exchange) mayWhitelist(ctx context.Context) error {
	return x.may(ctx, x.access().Whitelist, "change the whitelist", "access.whitelist")
}

func (x *exchange) may(ctx context.Context, p Permit, what, key string) error {
	if len(p.Users)+len(p.Groups) == 0 || slices.Contains(p.Users, x.User) {
		return nil
	}
	var unknown error
	for _, group := range p.Groups {
		members, err := x.groups.get(group, func() (members []string, err error) {
			err = x.client.call(ctx, groupMembers, "", func() (err error) {
				members, err = x.client.api().GetUserGroupMembersContext(ctx, group)
				return err
			})
			return members, err
		})
		if err != nil {
			x.client.log.Warn("cannot read a user group, so its members are denied", "group", group, "error", err)
			unknown = err
		} else if slices.Contains(members, x.User) {
			return nil
		}
	}
	if unknown != nil {
		return refusal("I could not check whether you are allowed to " + what + " (" + unknown.Error() + "), so nothing was changed.")
	}
	return refusal("You are not allowed to " + what + ". The key " + key + " in k8sdiag's configuration says who is.")
}
