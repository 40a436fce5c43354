.PHONY: check live

check:
	greenproof run -- pytest
	greenproof check

live:
	greenproof run --live -- pytest
