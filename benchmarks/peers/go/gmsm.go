package main

import (
	"crypto/rand"
	"fmt"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm9"
)

// Messages are 32 bytes, and signatures and ciphertexts are DER, as on the Python side.
func gmsmOperations() map[string]func() {
	random, message := rand.Reader, make([]byte, 32)
	alice, bob := []byte("alice@example.com"), []byte("bob@example.com")
	serial := 0
	stranger := func() []byte {
		serial++
		return fmt.Appendf(nil, "user%d@example.com", serial)
	}

	signMaster := must(sm9.GenerateSignMasterKey(random))
	signPublic := signMaster.PublicKey()
	signer := must(signMaster.GenerateUserKey(alice, 1))
	signature := must(sm9.SignASN1(random, signer, message))
	verify := func() { accept(sm9.VerifyASN1(signPublic, alice, 1, message, signature)) }

	master := must(sm9.GenerateEncryptMasterKey(random))
	public := master.PublicKey()
	sender, receiver := must(master.GenerateUserKey(alice, 3)), must(master.GenerateUserKey(bob, 3))
	ciphertext := must(sm9.EncryptASN1(random, public, bob, 3, message, nil))
	_, capsule, err := sm9.WrapKey(random, public, bob, 3, 32)
	accept(err == nil)

	key := must(sm2.GenerateKey(random))
	sm2Signature := must(key.SignWithSM2(random, nil, message))
	sm2Ciphertext := must(sm2.EncryptASN1(random, &key.PublicKey, message))
	sm2Verify := func() { accept(sm2.VerifyASN1WithSM2(&key.PublicKey, nil, message, sm2Signature)) }

	return map[string]func(){
		"extract-sign":    func() { must(signMaster.GenerateUserKey(stranger(), 1)) },
		"extract-encrypt": func() { must(master.GenerateUserKey(stranger(), 3)) },
		"sign":            func() { must(sm9.SignASN1(random, signer, message)) },
		"verify":          verify,
		"encrypt":         func() { must(sm9.EncryptASN1(random, public, stranger(), 3, message, nil)) },
		"decrypt":         func() { must(sm9.DecryptASN1(receiver, bob, ciphertext)) },
		"encapsulate": func() {
			_, _, err := sm9.WrapKey(random, public, stranger(), 3, 32)
			accept(err == nil)
		},
		"decapsulate": func() { must(sm9.UnwrapKey(receiver, bob, capsule, 32)) },
		"exchange": func() {
			a, b := sender.NewKeyExchange(alice, bob, 16, true), receiver.NewKeyExchange(bob, alice, 16, true)
			rb, sb, err := b.RespondKeyExchange(random, 3, must(a.InitKeyExchange(random, 3)))
			accept(err == nil)
			_, sa, err := a.ConfirmResponder(rb, sb)
			accept(err == nil)
			must(b.ConfirmInitiator(sa))
		},
		"sm2-sign":    func() { must(key.SignWithSM2(random, nil, message)) },
		"sm2-verify":  sm2Verify,
		"sm2-encrypt": func() { must(sm2.EncryptASN1(random, &key.PublicKey, message)) },
		"sm2-decrypt": func() { must(sm2.Decrypt(key, sm2Ciphertext)) },
	}
}
