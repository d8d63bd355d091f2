start: 0.5
end: 0.1
