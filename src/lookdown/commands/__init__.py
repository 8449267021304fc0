"""One module per command. Each holds the public function of that name, and imports heavy libraries only when called."""
