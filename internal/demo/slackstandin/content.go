package slackstandin

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// Slack documents no limit for a whole message. These are the smallest
	// sizes at which its users have reported msg_blocks_too_long.
	mostBlockJSON = 13200
	mostBlockText = 11340

	textCutAt = 40000
)

var metadataType = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// content is the checked body of a message, from any of the ways to send one.
type content struct {
	text      string
	blocks    []Element
	rawBlocks json.RawMessage
	color     string
	metadata  *Metadata
	bareURLs  bool // whether Slack links them in text
	bareNames bool
}

func (s *Server) readContent(a args) (content, *refusal) {
	c := content{
		text:      a["text"],
		rawBlocks: json.RawMessage(a["blocks"]),
		bareURLs:  a["parse"] != "none",
		bareNames: a.flag("link_names") || a["parse"] == "full",
	}
	if utf8.RuneCountInString(c.text) > textCutAt {
		s.violate("text is cut at %d characters", textCutAt)
		c.text = string([]rune(c.text)[:textCutAt])
	}
	var err error
	if c.blocks, err = parseBlocks(c.rawBlocks); err != nil {
		return c, violation("invalid_blocks_format", err.Error())
	}
	if refused := s.checkMessageBlocks(c.blocks, c.rawBlocks); refused != nil {
		return c, refused
	}
	if refused := s.readAttachments(a["attachments"], &c); refused != nil {
		return c, refused
	}
	if c.text == "" && len(c.blocks) == 0 {
		return c, violation("no_text")
	}
	var refused *refusal
	c.metadata, refused = s.readMetadata(a["metadata"])
	return c, refused
}

func (s *Server) checkMessageBlocks(blocks []Element, raw json.RawMessage) *refusal {
	var check checker
	check.blocks(blocks, inMessage)
	switch {
	case len(check.problems) > 0:
		return violation("invalid_blocks", check.problems...)
	case utf8.RuneCount(raw) > mostBlockJSON, textLength(blocks) > mostBlockText:
		return violation("msg_blocks_too_long")
	case s.refuseCharts && hasBlock(blocks, "data_visualization"):
		return refuse("invalid_blocks")
	}
	return nil
}

// readAttachments shows an attachment's blocks after the message's own.
func (s *Server) readAttachments(raw string, c *content) *refusal {
	if raw == "" {
		return nil
	}
	var attachments []struct {
		Color  string          `json:"color"`
		Blocks json.RawMessage `json:"blocks"`
	}
	if err := json.Unmarshal([]byte(raw), &attachments); err != nil {
		return violation("invalid_attachments", err.Error())
	}
	for _, attachment := range attachments {
		blocks, err := parseBlocks(attachment.Blocks)
		if err != nil {
			return violation("invalid_attachments", err.Error())
		}
		if refused := s.checkMessageBlocks(blocks, attachment.Blocks); refused != nil {
			return refused
		}
		c.blocks, c.color = append(c.blocks, blocks...), attachment.Color
	}
	return nil
}

func (s *Server) readMetadata(raw string) (*Metadata, *refusal) {
	if raw == "" {
		return nil, nil
	}
	var m Metadata
	if err := json.Unmarshal([]byte(raw), &m); err != nil {
		return nil, violation("invalid_metadata_format", err.Error())
	}
	if m.EventType == "" && len(m.EventPayload) == 0 {
		return nil, nil
	}
	if !metadataType.MatchString(m.EventType) {
		s.violate("metadata with event_type %q is dropped with only a warning", m.EventType)
		return nil, nil
	}
	for key, value := range m.EventPayload {
		if nestsTooDeep(value) {
			return nil, violation("invalid_metadata_schema", key+" is nested too deeply")
		}
	}
	return &m, nil
}

// nestsTooDeep is false for a scalar, a flat object, and an array of those.
func nestsTooDeep(value json.RawMessage) bool {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	}
	for _, item := range items {
		var object map[string]json.RawMessage
		if json.Unmarshal(item, &object) != nil && item[0] == '[' {
			return true
		}
		for _, member := range object {
			if strings.ContainsRune("[{", rune(member[0])) {
				return true
			}
		}
	}
	return false
}

// write puts content into a message. Omitted metadata is kept; omitted blocks are not.
func (s *Server) write(m *Message, c content) {
	m.Text, m.Blocks, m.rawBlocks, m.Color = c.text, c.blocks, c.rawBlocks, c.color
	if c.metadata != nil && m.VisibleTo == "" {
		m.Metadata = c.metadata
	}
	// Beside blocks, text is only shown in notifications, where nothing is linked.
	shown := len(c.blocks) == 0
	scan := scanner{unfurls: m.unfurls}
	scan.mrkdwn(c.text, c.bareURLs && (shown || m.unfurls), c.bareNames)
	scan.blocks(c.blocks)
	m.Live = scan.found
	s.live = append(s.live, scan.found...)
}

func hasBlock(blocks []Element, blockType string) bool {
	return slices.ContainsFunc(blocks, func(b Element) bool { return b.Type == blockType })
}
