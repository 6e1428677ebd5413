package rules

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
)

const (
	// maxNodes is twice expr's own limit, which counts the shared operand of a ?: b and of a < b < c once.
	maxNodes = 20_000
	// maxLoadSteps takes a second or two.
	maxLoadSteps = 8_000_000
	// nodeSteps is what checking and compiling one node costs.
	nodeSteps = 20
	// flawSteps is what explaining one flaw costs, and maxFlaws how many of one expression are explained.
	flawSteps, maxFlaws = 2_000, 20
)

// loadBudget bounds the work of compiling all the expressions of one set of rules.
type loadBudget struct{ steps int }

func (b *loadBudget) exhausted() bool { return b.steps > maxLoadSteps }

// spend returns a flaw when the budget runs out.
func (b *loadBudget) spend(steps int) []flaw {
	if b.steps += steps; b.exhausted() {
		return []flaw{{0, "the expressions up to here are together too much to compile; use fewer or shorter ones"}}
	}
	return nil
}

// admit pays for compiling an expression, unless it alone is too much.
func (b *loadBudget) admit(root ast.Node) []flaw {
	var w weigher
	if !w.weigh(root) {
		return append(b.spend(maxSteps), flaw{0, fmt.Sprintf("the expression or its patterns are too large once written out; the limit is %d terms", maxNodes)})
	}
	return b.spend(w.nodes*nodeSteps + w.patterns)
}

// weigher counts the nodes of an expression, and the instructions of its patterns.
type weigher struct{ nodes, patterns int }

// tooHeavy is thrown to end a walk, which has no other way out.
type tooHeavy struct{}

func (w *weigher) weigh(root ast.Node) (ok bool) {
	defer func() {
		if thrown := recover(); thrown != nil && thrown != (tooHeavy{}) {
			panic(thrown)
		}
	}()
	ast.Walk(&root, w)
	return true
}

// Visit implements ast.Visitor.
func (w *weigher) Visit(node *ast.Node) {
	if n, ok := (*node).(*ast.BinaryNode); ok && n.Operator == "matches" {
		if pattern, ok := n.Right.(*ast.StringNode); ok {
			if w.patterns += parseSteps(pattern.Value); w.patterns <= maxSteps {
				w.patterns += patternSize(pattern.Value)
			}
		}
	}
	if w.nodes++; w.nodes > maxNodes || w.patterns > maxSteps {
		panic(tooHeavy{})
	}
}
