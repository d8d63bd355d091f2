model: pessimistic
