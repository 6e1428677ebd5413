package bot

// The action_id of each button. Old messages keep theirs, so none may be renamed.
const (
	// These carry an incident's ID.
	actionAcknowledge   = "acknowledge"
	actionUndoAck       = "undo_acknowledge"
	actionSilenceHour   = "silence_1h"
	actionSilenceShift  = "silence_8h"
	actionSilenceDay    = "silence_1d"
	actionSilenceForm   = "silence_custom"
	actionWhitelist     = "whitelist"
	actionDiagnoseAgain = "diagnose_again"
	actionDetails       = "details"

	// These carry the ID of a silence or a whitelist entry.
	actionUndoSilence   = "undo_silence"
	actionUndoWhitelist = "undo_whitelist"

	// This carries a whitelist entry.
	actionWhitelistSuggested = "whitelist_suggested"

	// These carry a query.
	actionChoose = "choose"
	actionShare  = "share"

	// These open a URL, and need no answer. A link's ID ends in its number.
	actionLinkPrefix = "link_"
	actionRunbook    = "runbook"

	actionRefreshHome = "refresh_home"
)
