"""From daily counts to popularity: position bias, decay and priors."""
