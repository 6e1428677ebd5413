package bot

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/slack-go/slack"
)

// Slack does not document a message's size limit; refusals have been seen from 11,000 bytes on.
// Both figures leave room below 10,000 bytes and 50 blocks for a closing note and a row of buttons.
const (
	messageBytes  = 9000
	messageBlocks = 45
)

// part is blocks that are shown together or not at all. Parts of lower rank are kept first.
type part struct {
	rank   int
	blocks []slack.Block
	// follows is set if it makes no sense without the part before it, whose rank is lower.
	follows bool
}

func partOf(rank int, blocks ...slack.Block) part { return part{rank: rank, blocks: blocks} }

func size(blocks ...slack.Block) int {
	encoded, _ := json.Marshal(blocks) // blocks hold nothing that cannot be encoded
	return len(encoded)
}

// fit picks the parts that fit in one message of so many bytes, in their order, and counts the others.
func fit(parts []part, bytes int) (blocks []slack.Block, leftOut int) {
	byRank := make([]int, len(parts))
	for i := range byRank {
		byRank[i] = i
	}
	slices.SortStableFunc(byRank, func(a, b int) int { return cmp.Compare(parts[a].rank, parts[b].rank) })
	kept, room := make([]bool, len(parts)), messageBlocks
	for _, i := range byRank {
		if len(parts[i].blocks) > room || parts[i].follows && !kept[i-1] {
			leftOut++
		} else if n := size(parts[i].blocks...); n > bytes {
			leftOut++
		} else {
			kept[i], bytes, room = true, bytes-n, room-len(parts[i].blocks)
		}
	}
	for i, p := range parts {
		if kept[i] {
			blocks = append(blocks, p.blocks...)
		}
	}
	return blocks, leftOut
}

// paginate spreads parts over at most limit messages, and counts those that found no room.
func paginate(parts []part, limit int) (pages [][]slack.Block, leftOut int) {
	var page []slack.Block
	used := 0
	for i, p := range parts {
		n := size(p.blocks...)
		if len(page) > 0 && (used+n > messageBytes || len(page)+len(p.blocks) > messageBlocks) {
			if pages = append(pages, page); len(pages) == limit {
				return pages, len(parts) - i
			}
			page, used = nil, 0
		}
		page, used = append(page, p.blocks...), used+n
	}
	return append(pages, page), 0
}
