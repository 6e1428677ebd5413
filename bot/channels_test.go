package bot

import (
	"testing"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

func TestAPrivateChannelIsPostedToByItsID(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		id := slack.AddChannel(slackstandin.Channel{Name: "ops", Private: true})
		for _, written := range []string{"#ops", "ops", "#Ops", id} {
			if ref, err := c.PostNotice(t.Context(), written, "hello", ""); err != nil || ref.Channel != id {
				t.Errorf("%s: posted in %q, %v", written, ref.Channel, err)
			}
		}
		if posts, lists := len(slack.Calls(postMessage)), len(slack.Calls(listChannels)); posts != 4 || lists != 1 {
			t.Errorf("4 messages took %d posts and %d look-ups", posts, lists)
		}
	})
}

func TestAFailingLookUpStopsOnlyPrivateChannelsAndDoesNotCondemnThem(t *testing.T) {
	for _, fault := range []slackstandin.Fault{{Status: 503}, {Hang: true}, {RetryAfter: time.Second}} {
		withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
			slack.AddChannel(slackstandin.Channel{Name: "ops", Private: true})
			fault.Method = listChannels
			injected := slack.Inject(fault)
			if _, err := c.PostNotice(t.Context(), "#k8s-alerts", "hello", ""); err != nil {
				t.Errorf("%+v: a public channel: %v", fault, err)
			}
			_, err := c.PostNotice(t.Context(), "#ops", "hello", "")
			if class := failureOf(err).Class; class != Transient && class != Throttled {
				t.Errorf("%+v: a private channel: %v, of the class %q", fault, err, class)
			}
			injected.Heal()
			time.Sleep(time.Second)
			if _, err := c.PostNotice(t.Context(), "#ops", "hello", ""); err != nil {
				t.Errorf("%+v: afterwards: %v", fault, err)
			}
		})
	}
}

func TestAMissingChannelIsUnusableThoughTheLookUpNeverWorks(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		slack.Inject(slackstandin.Fault{Method: listChannels, Status: 403})
		for _, want := range []Class{Transient, ChannelUnusable} {
			if _, err := c.PostNotice(t.Context(), "#typo", "hello", ""); failureOf(err).Class != want {
				t.Errorf("got %v, want the class %s", err, want)
			}
			time.Sleep(addressPatience)
		}
	})
}

func TestAnUnknownNameIsAskedForAgainOnlyAfterAWhile(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		for range 5 {
			if _, err := c.channelID(t.Context(), "#ops"); failureOf(err).Class != ChannelUnusable {
				t.Fatalf("got %v", err)
			}
		}
		if lists := len(slack.Calls(listChannels)); lists != 2 {
			t.Errorf("%d look-ups, want one for each kind of channel", lists)
		}
		want := slack.AddChannel(slackstandin.Channel{Name: "ops"})
		time.Sleep(rememberMiss)
		if id, err := c.channelID(t.Context(), "#ops"); id != want || c.knownChannelID("ops") != want {
			t.Errorf("got %q, %v; want %s", id, err, want)
		}
	})
}

func TestARenamedChannelKeepsTheNameThatPostsStillUse(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		id := slack.AddChannel(slackstandin.Channel{Name: "store"})
		c.workspace.learnChannel("#shop", id)
		for name, want := range map[string]bool{"#shop": true, "#store": true, "#bank": false} {
			if got, err := c.ChannelHasName(t.Context(), id, name); got != want || err != nil {
				t.Errorf("%s: got %t, %v", name, got, err)
			}
		}
	})
}
