package bot

import (
	"context"
	"slices"
)

// unknownTeam stands for the team of a user in a shared channel, if Slack does not name it.
const unknownTeam = "unknown"

const errOutsider = refusal("I answer only people of the organization that runs me. The key access.externalTeams in k8sdiag's configuration can allow others.")

// sharing says with whom a channel is shared.
type sharing struct {
	external bool
	// ownTeams are the workspaces of the bot's own organization that have the channel.
	ownTeams []string
}

// refuseOutsiders refuses a person of another organization, unless their team is allowed.
func (b *Bot) refuseOutsiders(ctx context.Context, from origin, allowed []string) error {
	if from.team == "" || slices.ContainsFunc(allowed, func(id string) bool { return id == "*" || id == from.team }) {
		return nil
	}
	colleague, err := b.isColleague(ctx, from)
	switch {
	case err != nil && from.slash:
		// Slack offers a slash command only where the app is installed, and its answer needs no Web API.
	case err != nil:
		b.client.log.Warn("cannot tell a user's organization, so access is denied", "user", from.User, "error", err)
		return refusal("I cannot tell which organization you belong to (" + err.Error() + "), so nothing was done. Try again.")
	case !colleague:
		b.client.log.Info("refused a user of another organization", "user", from.User, "team", from.team, "channel", from.Channel)
		return errOutsider
	}
	return nil
}

func (b *Bot) isColleague(ctx context.Context, from origin) (bool, error) {
	self, err := b.client.identity(ctx)
	switch {
	case err != nil:
		return false, err
	case from.team == self.TeamID:
		return true, nil
	case self.EnterpriseID == "":
		return false, nil
	case from.team == self.EnterpriseID || from.Enterprise == self.EnterpriseID:
		return true, nil
	case from.slash || from.Channel == "":
		return false, nil
	}
	// On Enterprise Grid, the channel tells another workspace of the organization from a guest's.
	shared, err := b.sharing.get(from.Channel, func() (sharing, error) {
		info, err := b.client.channel(ctx, from.Channel)
		if err != nil {
			return sharing{}, err
		}
		return sharing{info.IsExtShared || info.IsPendingExtShared, info.InternalTeamIDs}, nil
	})
	return err == nil && (!shared.external || slices.Contains(shared.ownTeams, from.team)), err
}
