holding: 0.01  # charged in each step for the largest position, in the task's unit; half of it pays a quarter
