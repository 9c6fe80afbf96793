package main

import (
	"math/big"
	"slices"

	"github.com/consensys/gnark-crypto/ecc/bn254"
)

func gnarkOperations() map[string]func() {
	_, _, g1, g2 := bn254.Generators()
	p := []bn254.G1Affine{*g1.ScalarMultiplication(&g1, big.NewInt(12345))}
	q := []bn254.G2Affine{*g2.ScalarMultiplication(&g2, big.NewInt(67890))}
	expected := must(bn254.Pair(p, q))
	lines := [][2][len(bn254.LoopCounter)]bn254.LineEvaluationAff{bn254.PrecomputeLines(q[0])}
	return map[string]func(){
		"bn254-pairing": func() { accept(must(bn254.Pair(p, q)) == expected) },
		// PairFixedQ overwrites the lines that it is given.
		"bn254-pairing-stored": func() { accept(must(bn254.PairFixedQ(p, slices.Clone(lines))) == expected) },
	}
}
