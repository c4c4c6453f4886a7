name: exprenorm
