model: exact
