package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"k8sdiag/internal/text/textfile"
	"k8sdiag/internal/text/yamlfile"
)

// Secret is text that prints as [redacted], however it is logged, formatted or marshalled.
type Secret struct {
	// A pointer, because fmt calls no method on a Secret in an unexported field, and prints an address instead.
	value *string
}

// NewSecret wraps text. Empty text gives the zero Secret.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{&text}
}

// Reveal returns the text, or "" if the secret is not set.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// IsSet reports whether there is a secret.
func (s Secret) IsSet() bool { return s.value != nil }

func (s Secret) String() string {
	if s.value == nil {
		return ""
	}
	return "[redacted]"
}

// MarshalText redacts in JSON and in logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Secrets are never read from the config file.
type Secrets struct {
	SlackBotToken, SlackAppToken, SlackSigningSecret, RedisURL, AuditToken Secret
}

// LoadSecrets reads each secret from its environment variable, or from the file that NAME_FILE names.
func LoadSecrets() (Secrets, error) {
	var errs []error
	read := func(name string) Secret {
		text, err := readSecret(name)
		errs = append(errs, err)
		return NewSecret(text)
	}
	s := Secrets{
		SlackBotToken:      read("SLACK_BOT_TOKEN"),
		SlackAppToken:      read("SLACK_APP_TOKEN"),
		SlackSigningSecret: read("SLACK_SIGNING_SECRET"),
		RedisURL:           read("REDIS_URL"),
		AuditToken:         read("AUDIT_TOKEN"),
	}
	if strings.HasPrefix(s.SlackBotToken.Reveal(), "xapp-") {
		errs = append(errs, errors.New("SLACK_BOT_TOKEN holds an app-level token (xapp-…); it needs the bot token (xoxb-…)"))
	}
	if strings.HasPrefix(s.SlackAppToken.Reveal(), "xoxb-") {
		errs = append(errs, errors.New("SLACK_APP_TOKEN holds a bot token (xoxb-…); it needs the app-level token (xapp-…)"))
	}
	return s, errors.Join(errs...)
}

func readSecret(name string) (string, error) {
	text, path := os.Getenv(name), os.Getenv(name+"_FILE")
	if path != "" {
		if text != "" {
			return "", fmt.Errorf("both %s and %s_FILE are set; keep one", name, name)
		}
		data, err := yamlfile.Read(path)
		if err == nil {
			data, err = io.ReadAll(textfile.NewReader(bytes.NewReader(data)))
		}
		// The path is left out: somebody may have put the secret there by mistake.
		if withPath := (*fs.PathError)(nil); errors.As(err, &withPath) {
			err = withPath.Err
		}
		if err != nil {
			return "", fmt.Errorf("reading the file that %s_FILE names: %w", name, err)
		}
		if text = string(data); strings.TrimSpace(text) == "" {
			return "", fmt.Errorf("the file that %s_FILE names is empty", name)
		}
	}
	text = strings.TrimSpace(text)
	if strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("%s has several lines; it must hold the value alone", name)
	}
	// docker run --env-file keeps quotes.
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		text = text[1 : len(text)-1]
	}
	return text, nil
}
