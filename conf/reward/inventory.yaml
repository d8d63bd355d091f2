holding: 0.01  # charged in each step for the largest position, in the task's unit; half of it pays a quarter
message: 0.0   # charged for each order and each cancel, in the same unit
